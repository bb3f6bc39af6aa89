package manual_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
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

// A proxy loses the receiver's first response, so the sender retries, and the receiver must see a duplicate.
func TestTheREADMESenderReachesTheREADMEReceiver(t *testing.T) {
	t.Setenv("STDWEBHOOK_SECRET", stdwebhook.GenerateSecret().Reveal())
	blocks := goBlocks(t, "README.md")
	receiver := buildProgram(t, blocks[0], map[string]string{"localhost:8080": "127.0.0.1:0"})
	output := bufio.NewReader(must(receiver.StdoutPipe()))
	require.NoError(t, receiver.Start())
	t.Cleanup(func() { _ = receiver.Wait() }) // The test's context has ended by then, which kills it.
	address, found := strings.CutPrefix(strings.TrimSpace(must(output.ReadString('\n'))), "listening on ")
	require.True(t, found, address)

	ids := make(chan string, 3)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ModifyResponse = func(resp *http.Response) error {
		assert.Equal(t, http.StatusOK, resp.StatusCode)
		if ids <- resp.Request.Header.Get(stdwebhook.HeaderID); len(ids) == 1 {
			resp.StatusCode = http.StatusBadGateway
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	defer server.Close()

	out, err := buildProgram(t, blocks[1], map[string]string{
		"http://localhost:8080":     server.URL,
		"deliver.DefaultSchedule()": "deliver.Schedule{Waits: []time.Duration{1, 1}}",
	}).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Len(t, ids, 2)
	id := <-ids
	assert.Equal(t, id, <-ids)
	require.NoError(t, receiver.Process.Kill())
	assert.Equal(t, id+` {"type":"invoice.paid","data":{"id":"in_1"}}`+"\n", string(must(io.ReadAll(output))))
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	readme := readPage(t, "README.md")
	for _, page := range must(filepath.Glob("docs/*.md")) {
		assert.True(t, strings.Contains(readme, "]("+filepath.ToSlash(page)+")"), page)
	}
}
