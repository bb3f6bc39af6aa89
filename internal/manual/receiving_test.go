package manual_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/providers/providertest"
)

func TestTheReceivingPagesProgramHandlesAStripeEventOnce(t *testing.T) {
	stripe := must(providertest.NewSender("stripe"))
	t.Setenv("STRIPE_WEBHOOK_SECRET", stripe.Secret())
	receiver := buildProgram(t, goBlocks(t, "docs/receiving.md")[0], map[string]string{
		`"net/http"`: `"net"; "net/http"`,
		"log.Fatal((&http.Server": `listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil { log.Fatal(err) }
			fmt.Println(listener.Addr())
			log.Fatal((&http.Server`,
		"ListenAndServe()": "Serve(listener)",
	})
	output := bufio.NewReader(must(receiver.StdoutPipe()))
	require.NoError(t, receiver.Start())
	t.Cleanup(func() { _ = receiver.Wait() }) // The test's context has ended by then, which kills it.
	url := "http://" + strings.TrimSpace(must(output.ReadString('\n'))) + "/webhooks"

	post := func(sender *providertest.Sender) int {
		body := []byte(`{"id":"evt_1","type":"invoice.paid","data":{"object":{"id":"in_1"}}}`)
		resp, err := http.DefaultClient.Do(must(sender.Request(url, "", body)))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		return resp.StatusCode
	}
	assert.Equal(t, http.StatusUnauthorized, post(must(providertest.NewSender("stripe"))))
	assert.Equal(t, http.StatusOK, post(stripe))
	assert.Equal(t, http.StatusOK, post(stripe))
	require.NoError(t, receiver.Process.Kill())
	assert.Equal(t, "paid in_1\n", string(must(io.ReadAll(output))))
}
