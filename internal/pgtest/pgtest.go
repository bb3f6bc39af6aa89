//go:build unix

// Package pgtest runs a Postgres server of the tests' own, on loopback. It imports no driver.
package pgtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stdwebhook/stdwebhook/internal/testport"
)

var (
	errNoPostgres = errors.New("no Postgres on PATH or under /usr/lib/postgresql")
	shared        = new(Server)
	startShared   = sync.OnceValue(shared.start)
)

// Stop ends the shared server, if it was started. Call it at the end of TestMain.
func Stop() { shared.stop() }

// New returns the URL of an empty database on a server that the tests share. Without Postgres it skips the test, or
// fails it if CI is set.
func New(t testing.TB) string {
	t.Helper()
	check(t, startShared())
	name := "test_" + strings.ToLower(rand.Text())
	check(t, shared.run("createdb", name))
	return shared.url(name)
}

func check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errNoPostgres) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// A Server is a running Postgres.
type Server struct {
	bin, dir, port, password string

	supervisor *exec.Cmd
	input      io.WriteCloser
	output     io.Reader
}

// NewServer starts a server for one test, which may restart it. Without Postgres it does as [New] does.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s := new(Server)
	t.Cleanup(s.stop)
	check(t, s.start())
	return s
}

// URL returns the address of a database that starts empty.
func (s *Server) URL() string { return s.url("postgres") }

func (s *Server) url(database string) string {
	return "postgres://tests:" + s.password + "@127.0.0.1:" + s.port + "/" + database + "?sslmode=disable"
}

// Restart ends the server as a crash would, with no checkpoint, and returns once it has recovered.
func (s *Server) Restart() error {
	if _, err := io.WriteString(s.input, "\n"); err != nil {
		return err
	}
	if _, err := s.output.Read(make([]byte, 1)); err != nil {
		return err
	}
	return s.awaitReady()
}

func (s *Server) stop() {
	if s.supervisor != nil {
		_, _ = s.input.Close(), s.supervisor.Wait()
	}
}

func (s *Server) run(program string, args ...string) error {
	args = append([]string{"-h", "127.0.0.1", "-p", s.port, "-U", "tests"}, args...)
	cmd := exec.Command(filepath.Join(s.bin, program), args...) //nolint:gosec // The arguments are ours.
	cmd.Env = append(os.Environ(), "PGPASSWORD="+s.password)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return nil
}

// supervisor runs the server until its input closes, which it does however the test binary ends. For each line of
// input it ends the server, prints a line, and starts it again.
const supervisor = `
"$1/initdb" -D data -U tests -A scram-sha-256 --pwfile=password -E UTF8 --locale=C --no-sync >log 2>&1
while :; do
	"$1/postgres" -D data -h 127.0.0.1 -p "$2" -k '' -F -c max_connections=300 >>log 2>&1 &
	read -r _
	closed=$?
	kill -QUIT $!
	wait
	[ $closed = 0 ] || break
	echo
done
rm -rf "$3"`

func (s *Server) start() (err error) {
	s.password = rand.Text()
	if s.bin, err = findPostgres(); err != nil {
		return err
	}
	if s.port, err = testport.Free(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "pgtest"); err != nil {
		return err
	}
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", supervisor, "sh", s.bin, s.port, s.dir) //nolint:gosec // They are ours.
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // It then outlasts a Ctrl-C and cleans up.
	if os.Geteuid() == 0 {
		if cmd.SysProcAttr.Credential, err = giveAway(s.dir, passwordFile); err != nil {
			return err
		}
	}
	if s.input, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if s.output, err = cmd.StdoutPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.supervisor = cmd
	return s.awaitReady()
}

func (s *Server) awaitReady() error {
	deadline := time.Now().Add(3 * time.Minute)
	for tick := time.Tick(50 * time.Millisecond); time.Now().Before(deadline); <-tick {
		if s.run("pg_isready", "-d", "postgres") == nil {
			return nil
		}
	}
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return fmt.Errorf("the server did not start:\n%s", log)
}

func findPostgres() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			found = append(found, path)
		}
	}
	for _, path := range slices.Backward(found) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), "postgres")); err == nil {
			return filepath.Dir(path), nil
		}
	}
	return "", errNoPostgres
}

// giveAway hands paths to a user that Postgres will run as, which root is not.
func giveAway(paths ...string) (*syscall.Credential, error) {
	u, err := user.Lookup("postgres")
	if err != nil {
		if u, err = user.Lookup("nobody"); err != nil {
			return nil, err
		}
	}
	uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := os.Chown(path, int(uid), int(gid)); err != nil {
			return nil, err
		}
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}
