package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stdwebhook/stdwebhook/internal/wire"
)

func TestEscapeKeepsVisibleASCIIAndEveryEscape(t *testing.T) {
	assert.Equal(t, "%20!~%7F%C3%A9%22%3C%3E%2f", wire.Escape(" !~\x7fé\"<>%2f", wire.UnsafeInQuery))
}
