// Package testport finds a loopback port for a server that a test runs in another process.
package testport

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Free returns a port that is not in use. It is below those that the system hands out for port 0, so no other
// test's listener takes it while the server starts or restarts.
func Free() (port string, err error) {
	const first, count, tries = 10_000, 20_000, 100
	for range tries {
		port = strconv.Itoa(first + rand.IntN(count)) //nolint:gosec // It only spreads the tests out.
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", fmt.Errorf("testport: no port is free: %w", err)
}
