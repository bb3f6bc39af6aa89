//go:build unix

package outbox

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook"
)

//go:embed testdata/released/main.go
var releasedSource []byte

// buildReleased builds a program on the code of release cd2798a. Without that commit it skips the test, as in a
// shallow clone or a downloaded module. [TestVersion2DataStillWorks] needs no history.
func buildReleased(t *testing.T) (program string) {
	archive, err := exec.Command("git", "-C", "..", "archive", "cd2798a").Output()
	if err != nil {
		const why = "this test needs a git checkout with commit cd2798a; in a shallow one, run git fetch --unshallow"
		t.Skipf("%s: %v", why, err)
	}
	dir := t.TempDir()
	untar := exec.Command("tar", "-xf", "-")
	untar.Dir, untar.Stdin, untar.Stderr = dir, bytes.NewReader(archive), t.Output()
	require.NoError(t, untar.Run())
	dir = filepath.Join(dir, "outbox", "released")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), releasedSource, 0o600))

	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w")
	if isRaceBuild() {
		build.Args = append(build.Args, "-race") // The drivers are then in the build cache already.
	}
	build.Dir, build.Env, build.Stderr = dir, append(os.Environ(), "GOWORK=off"), t.Output()
	require.NoError(t, build.Run())
	return filepath.Join(dir, "released")
}

// A released is a running instance of release cd2798a.
type released struct {
	t      *testing.T
	input  io.Writer
	output *bufio.Reader
	kill   func()
}

func runReleased(t *testing.T, program string, from source, workers int, rescueAfter time.Duration) released {
	driver, name, _ := strings.Cut(string(from), " ")
	args := []string{driver, name, master, fmt.Sprint(workers), rescueAfter.String()}
	cmd := exec.Command(program, args...) //nolint:gosec // The test built it.
	cmd.Stderr = t.Output()
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	kill := sync.OnceFunc(func() {
		assert.NoError(t, cmd.Process.Kill())
		assert.EqualError(t, cmd.Wait(), "signal: killed")
	})
	t.Cleanup(kill)
	return released{t, input, bufio.NewReader(output), kill}
}

// try returns the text of the command's error, which is "<nil>" after a success.
func (p released) try(command ...string) string {
	_, _ = fmt.Fprintln(p.input, strings.Join(command, " "))
	line, _ := p.output.ReadString('\n')
	return strings.TrimSpace(line)
}

func (p released) do(command ...string) {
	p.t.Helper()
	require.Equal(p.t, "<nil>", p.try(command...))
}

func TestUpgradeFromTheSecondRelease(t *testing.T) {
	t.Parallel()
	program := buildReleased(t)
	for name, create := range map[string]func(testing.TB) source{"postgres": newPostgres, "sqlite": newMattn} {
		for _, end := range []string{killedBefore, killedAfter, stoppedAfter} {
			t.Run(name+"/"+end, func(t *testing.T) {
				t.Parallel()
				testLeftovers(t, program, create(t), end)
			})
		}
		t.Run(name+"/rolling", func(t *testing.T) {
			t.Parallel()
			testRollingUpgrade(t, program, create(t))
		})
	}
}

// These say how the old instance ends, and whether it does its work before the migration or after it.
const killedBefore, killedAfter, stoppedAfter = "killed before", "killed after", "stopped after"

// leaveWork has the old instance leave an endpoint in each state that it knows. Accounts and messages are named for
// those states.
func leaveWork(old released, r *rig, to *receiver) {
	to.handle(func(w http.ResponseWriter, req *http.Request) {
		switch req.Header.Get("X-Account") {
		case "retry":
			w.WriteHeader(http.StatusInternalServerError)
		case "paused":
			w.Header().Set("Retry-After", "1800")
			w.WriteHeader(http.StatusTooManyRequests)
		case "failed":
			w.WriteHeader(http.StatusUnauthorized)
		case "gone":
			w.WriteHeader(http.StatusGone)
		case "held":
			<-req.Context().Done()
		}
	})
	publish := func(account, rate string) {
		old.do("add", account, to.url, rate, "30m")
		old.do("publish", account, account)
	}
	holders := func(holder string) int {
		return r.count(`SELECT COUNT(*) FROM webhook_endpoints WHERE holder = $1`, holder)
	}
	for _, account := range []string{"retry", "paused", "failed", "gone"} {
		publish(account, "100")
	}
	publish("rate", "1")
	waitFor(r.t, "the attempts", func() bool { return r.count(`SELECT COUNT(*) FROM webhook_attempts`) == 5 })
	old.do("publish", "paused", "behind_pause")
	old.do("publish", "rate", "behind_rate")

	publish("held", "100") // It takes the only worker, so the jobs that follow wait.
	waitFor(r.t, "the request that hangs", func() bool { return slices.Contains(to.ids(), "held") })
	publish("overdue", "100")
	publish("queued", "100")
	waitFor(r.t, "their jobs", func() bool {
		return r.count(`SELECT COUNT(*) FROM river_job WHERE state = 'available' AND args->>'endpoint_id' IN (
			SELECT id FROM webhook_endpoints WHERE account IN ('overdue', 'queued'))`) == 2
	})
	r.exec(`UPDATE webhook_endpoints SET held_until = 1 WHERE account = 'overdue'`) // This stands for ten minutes.
	waitFor(r.t, "the overdue mark", func() bool { return holders("overdue") == 1 })
	require.Equal(r.t, 2, r.count(`SELECT COUNT(*) FROM webhook_notices`))
}

func testLeftovers(t *testing.T, program string, from source, end string) {
	to, old := newReceiver(t), runReleased(t, program, from, 1, 10*time.Minute)
	old.do("migrate")
	old.do("start")
	watcher := &rig{Outbox: unmigrated(t, from, Config{}), t: t, ctx: t.Context()}
	if end != killedBefore {
		require.NoError(t, watcher.Migrate(t.Context()))
	}
	leaveWork(old, watcher, to)
	if end == stoppedAfter {
		assert.Contains(t, old.try("stop"), context.DeadlineExceeded.Error())
		old.do("publish", "queued", "after_stop")
	}
	old.kill()

	to.respond(http.StatusOK)
	before := len(to.requests())
	var failed, disabled atomic.Value
	r := newRig(t, from, Config{
		OnFailed:   func(_ context.Context, _ string, m Message) error { failed.Store(m.ID); return nil },
		OnDisabled: func(_ context.Context, account string, _ Endpoint) error { disabled.Store(account); return nil },
	})
	atOnce := []string{"overdue", "queued"}
	later := []string{"retry", "paused", "behind_pause", "behind_rate"}
	if end == stoppedAfter {
		atOnce = append(atOnce, "held", "after_stop")
	} else {
		later = append(later, "held")
	}
	r.start()
	waitFor(t, "the messages that are due", func() bool {
		return r.inStatus(Pending) <= len(later) &&
			r.count(`SELECT COUNT(*) FROM river_job WHERE state = 'available'`) == 0
	})
	assert.ElementsMatch(t, atOnce, to.ids()[before:])

	r.clock.advance(2 * time.Hour)
	waitFor(t, "the rest, and the hooks", func() bool {
		return r.inStatus(Pending)+r.count(`SELECT COUNT(*) FROM webhook_notices`) == 0
	})
	assert.ElementsMatch(t, slices.Concat(atOnce, later), to.ids()[before:])
	assert.Equal(t, "failed", failed.Load())
	assert.Equal(t, "gone", disabled.Load())
	assert.Equal(t, 2, r.count(`SELECT attempts FROM webhook_deliveries WHERE message_id = 'retry'`))
	r.assertSentAsReleased(to.requests()[before:])
}

// assertSentAsReleased checks requests for the header, key and body that the old instance stored.
func (r *rig) assertSentAsReleased(requests []request) {
	for _, q := range requests {
		account := q.header.Get("X-Account")
		endpoints, err := r.Endpoints(r.ctx, account)
		require.NoError(r.t, err)
		secret, err := r.RevealSecret(r.ctx, account, endpoints[0].ID)
		require.NoError(r.t, err)
		assert.True(r.t, q.signedBy(r.t, secret))
		assert.Equal(r.t, `{"é": 1}`, string(q.body))
	}
}

// testRollingUpgrade has the old instance publish all the while, to endpoints that fail each message's first request.
func testRollingUpgrade(t *testing.T, program string, from source) {
	const accounts = 5
	to, old := newReceiver(t), runReleased(t, program, from, 10, quickRescue().RescueAfter)
	var seen, accepted sync.Map
	var byOld, byNew, published atomic.Int64
	to.handle(func(w http.ResponseWriter, req *http.Request) {
		id := req.Header.Get(stdwebhook.HeaderID)
		if _, again := seen.LoadOrStore(id, true); !again {
			w.WriteHeader(http.StatusInternalServerError)
		} else if accepted.Store(id, true); req.UserAgent() == "released" {
			byOld.Add(1)
		} else {
			byNew.Add(1)
		}
	})
	grows := func(what string, n *atomic.Int64) {
		goal := n.Load() + 10
		waitFor(t, what, func() bool { return n.Load() >= goal })
	}
	setup := runReleased(t, program, from, 1, patience) // A short RescueAfter could end one of these transactions.
	setup.do("migrate")
	for i := range accounts {
		setup.do("add", fmt.Sprint(i), to.url, "100000", "20ms")
	}
	setup.kill()
	old.do("start")
	publishing, stop := context.WithCancel(t.Context())
	var publisher sync.WaitGroup
	defer func() { stop(); publisher.Wait() }()
	publisher.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); publishing.Err() == nil; <-tick {
			if published.Load() > byOld.Load()+byNew.Load()+accounts {
				continue // On a slow machine, a backlog of first requests would keep the retries waiting.
			}
			n := published.Add(1)
			assert.Equal(t, "<nil>", old.try("publish", fmt.Sprint(n%accounts), fmt.Sprint("old_", n)))
		}
	})
	grows("the old instance to send", &byOld)

	r := newRig(t, from, quickRescue())
	grows("the old instance to send after the migration", &byOld)
	restarted := runReleased(t, program, from, 10, time.Minute)
	assert.Contains(t, restarted.try("migrate"), ErrNewerSchema.Error())
	assert.Contains(t, restarted.try("start"), ErrNewerSchema.Error())

	r.start()
	var ids []string
	for i := range accounts {
		ids = append(ids, r.publishMany(fmt.Sprint(i), 10, paid)...)
	}
	grows("the new instance to send", &byNew)
	grows("more events from the old instance", &published)
	stop()
	publisher.Wait()
	old.kill()

	waitFor(t, "every message", func() bool { return r.inStatus(Pending) == 0 })
	for n := range published.Load() {
		ids = append(ids, fmt.Sprint("old_", n+1))
	}
	assert.Equal(t, len(ids), r.inStatus(Delivered))
	for _, id := range ids {
		_, found := accepted.Load(id)
		assert.True(t, found, id)
	}
}
