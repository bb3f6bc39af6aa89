// Package redisstore lets several webhook receivers filter duplicates through one
// Redis. Give the result of [New] to stdwebhook's receive.Config as its Store.
//
// A message is one Redis key, "stdwebhook:" and the key that the middleware
// gives, which holds "claim:" and a token, or "done". Every key expires. Each step
// is one atomic script that is safe to repeat, because go-redis sends a command
// again when its reply is lost.
//
// If Redis loses or evicts a key, that message can run again; none is lost.
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// A Store keeps claims and finished ids in Redis. It is safe for concurrent use.
type Store struct {
	client redis.Scripter
}

// New returns a store on a *redis.Client, *redis.ClusterClient or the like, which
// stays the caller's to close. Set the client's ContextTimeoutEnabled, so that the
// middleware's deadline applies to it.
func New(client redis.Scripter) *Store { return &Store{client: client} }

// In each script ARGV[1] is the caller's claim and ARGV[2] a time in milliseconds.
var (
	claimScript = redis.NewScript(`
local held = redis.call('GET', KEYS[1])
if not held then
	redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
	return 'claimed'
end
if held == ARGV[1] then return 'claimed' end
if held == 'done' then return 'done' end
return 'running'`)

	finishScript = redis.NewScript(`
local held = redis.call('GET', KEYS[1])
if not held or held == ARGV[1] then redis.call('SET', KEYS[1], 'done', 'PX', ARGV[2]) end
return 'ok'`)

	releaseScript = redis.NewScript(`
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end
return 'ok'`)
)

// Claim gives key to token for the time of the lease, and reports claimed. If
// another token holds a live claim it reports neither; if key is finished, done.
func (s *Store) Claim(ctx context.Context, key, token string, lease time.Duration) (claimed, done bool, err error) {
	reply, err := s.run(ctx, claimScript, key, token, lease)
	return reply == "claimed", reply == "done", err
}

// Finish marks key finished for the time of keep, even if token's lease has run
// out. It does nothing if key is finished or another token holds a live claim.
func (s *Store) Finish(ctx context.Context, key, token string, keep time.Duration) error {
	_, err := s.run(ctx, finishScript, key, token, keep)
	return err
}

// Release ends token's claim on key, if it holds one.
func (s *Store) Release(ctx context.Context, key, token string) error {
	_, err := s.run(ctx, releaseScript, key, token, 0)
	return err
}

func (s *Store) run(ctx context.Context, script *redis.Script, key, token string, d time.Duration) (string, error) {
	if s == nil || s.client == nil || s.client == (*redis.Client)(nil) {
		return "", errors.New("redisstore: the Store has no client; pass one to New")
	}
	// Redis refuses an expiry of zero.
	reply, err := script.Run(ctx, s.client, []string{"stdwebhook:" + key}, "claim:"+token, max(d.Milliseconds(), 1)).Text()
	if err != nil {
		return "", fmt.Errorf("redisstore: %w", err)
	}
	return reply, nil
}
