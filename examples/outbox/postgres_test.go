//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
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

	"github.com/stretchr/testify/require"
)

var (
	errNoPostgres = errors.New("no Postgres on PATH or under /usr/lib/postgresql")
	postgres      = sync.OnceValues(startPostgres)
	stopPostgres  = func() {}
)

func TestMain(m *testing.M) {
	if source := os.Getenv(senderVariable); source != "" {
		fmt.Fprintln(os.Stderr, senderProcess(source))
		os.Exit(1)
	}
	code := m.Run()
	stopPostgres()
	os.Exit(code)
}

// newPostgres returns the URL of an empty database on the tests' own server.
func newPostgres(t *testing.T) string {
	t.Helper()
	server, err := postgres()
	if errors.Is(err, errNoPostgres) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	db, err := sql.Open("pgx", server.url("postgres"))
	require.NoError(t, err)
	defer func() { _ = db.Close() }()
	name := "test_" + strings.ToLower(rand.Text())
	_, err = db.ExecContext(t.Context(), "CREATE DATABASE "+name) //nolint:gosec // a name cannot be a parameter
	require.NoError(t, err)
	return server.url(name)
}

type postgresServer struct{ port, password string }

func (s postgresServer) url(database string) string {
	return "postgres://outbox:" + s.password + "@127.0.0.1:" + s.port + "/" + database + "?sslmode=disable"
}

// supervisor runs the server until its input closes, which it does however the test binary ends.
const supervisor = `
"$1/initdb" -D data -U outbox -A scram-sha-256 --pwfile=password -E UTF8 --locale=C --no-sync >log 2>&1
"$1/postgres" -D data -h 127.0.0.1 -p "$2" -k '' -F -c max_connections=300 >>log 2>&1 &
read -r _
kill -QUIT $!
wait
rm -rf "$3"`

func startPostgres() (postgresServer, error) {
	s := postgresServer{password: rand.Text()}
	bin, err := findPostgres()
	if err != nil {
		return s, err
	}
	if s.port, err = freePort(); err != nil {
		return s, err
	}
	dir, err := os.MkdirTemp("", "outbox-postgres")
	if err != nil {
		return s, err
	}
	passwordFile := filepath.Join(dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return s, err
	}
	cmd := exec.Command("/bin/sh", "-c", supervisor, "sh", bin, s.port, dir) //nolint:gosec // the arguments are ours
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that it outlasts a Ctrl-C and cleans up
	if os.Geteuid() == 0 {
		if cmd.SysProcAttr.Credential, err = giveAway(dir, passwordFile); err != nil {
			return s, err
		}
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return s, err
	}
	if err := cmd.Start(); err != nil {
		return s, err
	}
	stopPostgres = func() { _, _ = input.Close(), cmd.Wait() }

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
		if db, _, err := OpenDB(ctx, s.url("postgres")); err == nil {
			return s, db.Close()
		}
	}
	log, _ := os.ReadFile(filepath.Join(dir, "log")) //nolint:gosec // our own directory
	return s, fmt.Errorf("the server did not start:\n%s", log)
}

func findPostgres() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	for _, path := range slices.Backward(found) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), "postgres")); err == nil {
			return filepath.Dir(path), nil
		}
	}
	return "", errNoPostgres
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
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
