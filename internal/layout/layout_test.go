package layout_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stdwebhook/stdwebhook/internal/layout"
	"github.com/stdwebhook/stdwebhook/providers"
)

// typed says whether EventType finds a type in each provider's sample request, so that none can be left out.
func typed(t *testing.T) map[string]bool {
	data, err := os.ReadFile("../../providers/testdata/senders.json")
	require.NoError(t, err)
	var samples []struct {
		Name, Body string
		Headers    map[string]string
	}
	require.NoError(t, json.Unmarshal(data, &samples))
	found := map[string]bool{}
	for _, sample := range samples {
		p, err := providers.ByName(sample.Name)
		require.NoError(t, err)
		h := http.Header{}
		for name, value := range sample.Headers {
			h.Set(name, value)
		}
		_, found[p.Name()] = p.EventType(h, []byte(sample.Body))
	}
	return found
}

func TestEventTypeReadsWhatALayoutWrites(t *testing.T) {
	want := typed(t)
	for _, p := range providers.All() {
		l, h, body := layout.Of(p.Name()), http.Header{}, "{}"
		l.SetType(h, "paid")
		if l.TypeHeader == "" {
			body = `"paid"`
			for _, name := range slices.Backward(strings.Split(cmp.Or(l.TypePath, "type"), ".")) {
				body = fmt.Sprintf("{%q:%s}", name, body)
			}
		}
		if got, _ := p.EventType(h, []byte(body)); want[p.Name()] || l.TypeHeader != "" || l.TypePath != "" {
			assert.Equal(t, "paid", got, p.Name())
		}
	}
}

func TestDeliveryID(t *testing.T) {
	id, h := layout.NewDeliveryID(), http.Header{}
	assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, id)
	assert.NotEqual(t, id, layout.NewDeliveryID())
	layout.Of("stripe").SetDeliveryID(h, id)
	assert.Empty(t, h)
	layout.Of("github").SetDeliveryID(h, id)
	assert.Equal(t, http.Header{"X-Github-Delivery": {id}}, h)
}
