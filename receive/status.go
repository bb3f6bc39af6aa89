package receive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// runHandler runs the wrapped handler within Config.HandlerTimeout.
func (x *exchange) runHandler(w http.ResponseWriter, r *http.Request) bool {
	if timeout := x.receiver.HandlerTimeout; timeout > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), timeout)
		defer cancel()
		r = r.WithContext(ctx)
	}
	return x.run(x.receiver.next, w, r)
}

// run reports whether h succeeded. If it did not, a 2xx that is not yet sent is suppressed.
func (x *exchange) run(h http.Handler, w http.ResponseWriter, r *http.Request) bool {
	recorder, returned := &statusRecorder{ResponseWriter: w}, false
	defer func() {
		if !returned && recorder.status/100 == 2 {
			// Middleware that recovers from the panic would send the buffered 2xx. Fail that write instead.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0))
		}
	}()
	h.ServeHTTP(recorder, r)
	returned = true
	if recorder.status != 0 {
		return recorder.status/100 == 2
	}
	err := ended(r.Context())
	if err != nil {
		cause := fmt.Errorf("receive: the handler wrote no status, and the request had ended: %w", err)
		x.respond(w, r, Event{Kind: Unavailable, Status: http.StatusServiceUnavailable, Err: cause}, endingOf(err))
	}
	return err == nil
}

// ended is ctx.Err, but also sees a deadline whose timer has yet to fire. I/O under that deadline can fail first.
func ended(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return nil
}

// endingOf names the error of a context that has ended.
func endingOf(err error) ending {
	if errors.Is(err, context.DeadlineExceeded) {
		return timedOut
	}
	return canceled
}

// statusRecorder notes the handler's final status.
type statusRecorder struct {
	http.ResponseWriter
	status int
}

// isFinal reports whether no other status can follow this one.
func isFinal(status int) bool { return status/100 != 1 || status == http.StatusSwitchingProtocols }

func (s *statusRecorder) note(status int) {
	if s.status == 0 && isFinal(status) {
		s.status = status
	}
}

func (s *statusRecorder) WriteHeader(status int) {
	s.note(status)
	s.ResponseWriter.WriteHeader(status)
}

func (s *statusRecorder) Write(p []byte) (int, error) {
	s.note(http.StatusOK)
	return s.ResponseWriter.Write(p)
}

func (s *statusRecorder) FlushError() error {
	err := http.NewResponseController(s.ResponseWriter).Flush()
	if !errors.Is(err, http.ErrNotSupported) {
		s.note(http.StatusOK)
	}
	return err
}

func (s *statusRecorder) Flush() { _ = s.FlushError() }

// Hijack hides the response, so the message counts as unfinished.
func (s *statusRecorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(s.ResponseWriter).Hijack()
	if err == nil {
		s.note(http.StatusSwitchingProtocols)
	}
	return conn, buffered, err
}

// Unwrap serves [http.ResponseController].
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }
