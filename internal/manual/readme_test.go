package manual_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
	"github.com/stdwebhook/stdwebhook/deliver"
)

// buildProgram compiles source after replacing each old text, which must occur once, with its new one.
func buildProgram(t *testing.T, source string, replacements map[string]string) *exec.Cmd {
	for old, with := range replacements {
		require.Equal(t, 1, strings.Count(source, old), old)
		source = strings.Replace(source, old, with, 1)
	}
	dir := t.TempDir()
	file, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "main.exe")
	require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, file) //nolint:gosec // It is our file.
	build.Env = append(os.Environ(), "GODEBUG=")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return exec.CommandContext(t.Context(), program) //nolint:gosec // The test has just built it.
}

func TestTheREADMEProgramSignsAndVerifies(t *testing.T) {
	out, err := buildProgram(t, goBlocks(t, "README.md")[0], nil).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, `{"type":"invoice.paid"} <nil>`+"\ntrue\n", string(out))
}

// The receiver's first response is lost, so the sender retries, and the receiver must see a duplicate.
func TestTheREADMESenderReachesTheREADMEReceiver(t *testing.T) {
	secret := stdwebhook.GenerateSecret()
	handled, ids := make(chan string, 3), make(chan string, 3)
	receiver := must(webhooks(secret.Reveal(), func(_ context.Context, msg stdwebhook.Message) error {
		handled <- string(msg.Body)
		return nil
	}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := httptest.NewRecorder()
		receiver.ServeHTTP(response, r)
		assert.Equal(t, http.StatusOK, response.Code)
		if ids <- r.Header.Get(stdwebhook.HeaderID); len(ids) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()

	client := must(deliver.NewClient(deliver.Config{Guard: deliver.Guard{InsecureAllowLocal: true}}))
	to := deliver.Endpoint{URL: server.URL, Signer: must(stdwebhook.NewSigner(secret))}
	schedule := deliver.Schedule{Waits: []time.Duration{1, 1}}
	require.NoError(t, send(t.Context(), client, to, schedule, []byte(recipeBody)))
	require.Len(t, ids, 2)
	first := <-ids
	assert.Equal(t, first, <-ids)
	require.Len(t, handled, 1)
	assert.JSONEq(t, recipeBody, <-handled)
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	readme := readPage(t, "README.md")
	for _, page := range must(filepath.Glob("docs/*.md")) {
		assert.True(t, strings.Contains(readme, "]("+filepath.ToSlash(page)+")"), page)
	}
}
