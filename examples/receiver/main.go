// Receiver is a complete webhook server.
//
//	STDWEBHOOK_SECRET=whsec_... go run ./examples/receiver
//
// It takes webhooks at POST /webhooks on ADDR, 127.0.0.1:8080 by default. During
// a rotation, put both secrets in STDWEBHOOK_SECRET, the new one first.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/receive"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	listener, err := net.Listen("tcp", cmp.Or(os.Getenv("ADDR"), "127.0.0.1:8080"))
	if err == nil {
		err = serve(ctx, listener, os.Getenv("STDWEBHOOK_SECRET"), log)
	}
	stop()
	if err != nil {
		log.Error("stopped", "error", err)
		os.Exit(1)
	}
}

// serve runs until ctx ends, and then lets the requests in progress finish.
func serve(ctx context.Context, listener net.Listener, secrets string, log *slog.Logger) error {
	keys, err := stdwebhook.ParseKeyring(secrets)
	if err != nil {
		return fmt.Errorf("STDWEBHOOK_SECRET: %w", err)
	}
	verifier, err := stdwebhook.NewVerifier(keys)
	if err != nil {
		return err
	}
	verified, err := receive.Middleware(receive.Config{
		Verifier: verifier,
		Store:    receive.NewMemoryStore(100_000), // with several replicas, use redisstore
		OnEvent:  func(r *http.Request, e receive.Event) { log.WarnContext(r.Context(), "webhook", "event", e) },
	})
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("POST /webhooks", verified(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		msg, _ := receive.FromContext(r.Context())
		// Do the work here. Any status but a 2xx lets the sender's retry run it again.
		log.InfoContext(r.Context(), "handled", "id", msg.ID, "bytes", len(msg.Body), "key", msg.KeyFingerprint)
		w.WriteHeader(http.StatusNoContent)
	})))
	server := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       15 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	log.Info("listening", "url", "http://"+listener.Addr().String()+"/webhooks", "keys", keys)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}
