package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQuickstart(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out))
	assert.Equal(t, 3, strings.Count(out.String(), "accepted:"))
	assert.Contains(t, out.String(), "no matching signature")
	assert.Contains(t, out.String(), "message too old")
}
