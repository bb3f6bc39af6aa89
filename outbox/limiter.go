package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// A Rate allows N uses in any span of length Per, over all instances.
type Rate struct {
	N   int
	Per time.Duration
}

func (r Rate) check() error {
	if r.N <= 0 || r.Per < time.Millisecond || r.Per > 366*24*time.Hour {
		return fmt.Errorf("a rate is %d per %v; it needs a positive count, and from a millisecond to a year",
			r.N, r.Per)
	}
	return nil
}

// A QuotaError means a call came too often, and did nothing.
type QuotaError struct {
	What       string // What was limited, such as "rotations".
	Rate       Rate
	RetryAfter time.Duration // RetryAfter is the time until the next call is allowed.
}

func (e *QuotaError) Error() string {
	return fmt.Sprintf("outbox: the limit is %d %s per %v; try again in %v", e.Rate.N, e.What, e.Rate.Per, e.RetryAfter)
}

// A quota is what a rate counts. Each is part of a stored name, so changing one starts its count afresh.
const (
	quotaDeliveries    = "deliveries"
	quotaSaves         = "endpoint saves"
	quotaResends       = "replays or recovers"
	quotaPings         = "test events"
	quotaVerifications = "verifications"
	quotaRotations     = "rotations"
	quotaReplacements  = "replacements"
)

func bucketOf(quota, owner string) string { return quota + ":" + owner }

func deliveriesBucket(endpointID string) string { return bucketOf(quotaDeliveries, endpointID) }

// usage is how much of a rate is in use. Only one caller at a time may have it.
//
// The table keeps when uses expire, because a token bucket or a fixed window lets 2N through in one span. Each row
// has a running total and expires no sooner than the one before, so two rows give the count however large N is.
type usage struct {
	bucket string
	rate   Rate
	used   int
	total  int64
	// nextFree is when the oldest uses expire.
	nextFree   time.Time
	lastExpiry time.Time
	// reserved is the row that reserve made, if it was called.
	reserved int64
}

func (u *usage) free() int { return max(u.rate.N-u.used, 0) }

func (s session) usage(ctx context.Context, bucket string, rate Rate, now time.Time) (usage, error) {
	type row struct {
		before, upto int64
		expires      time.Time
	}
	// The total goes on from the newest row even if that has expired, since it has not for a slower clock.
	const uses = `SELECT upto - uses AS before, upto, expires_at FROM webhook_rate_uses WHERE bucket = $1`
	ends, err := queryAll(ctx, s, func(rows *sql.Rows, r *row) error {
		return rows.Scan(&r.before, &r.upto, (*storedTime)(&r.expires))
	}, `SELECT * FROM (`+uses+` AND expires_at > $2 ORDER BY expires_at, upto LIMIT 1) oldest UNION ALL
		SELECT * FROM (`+uses+` ORDER BY expires_at DESC, upto DESC LIMIT 1) newest ORDER BY 3, 2`,
		bucket, micros(now))
	u := usage{bucket: bucket, rate: rate}
	if len(ends) > 0 {
		newest := ends[len(ends)-1]
		u.total, u.lastExpiry = newest.upto, newest.expires
	}
	if len(ends) == 2 {
		u.used, u.nextFree = int(u.total-ends[0].before), ends[0].expires
	}
	return u, err
}

func (u *usage) expiry(lastUse time.Time) int64 {
	return micros(later(lastUse.Add(u.rate.Per), u.lastExpiry))
}

// reserve stores n uses that will be made no later than lastUse.
func (u *usage) reserve(ctx context.Context, s session, n int, lastUse time.Time) (err error) {
	u.reserved, err = queryOne(ctx, s, scanValue[int64], `
		INSERT INTO webhook_rate_uses (bucket, uses, upto, expires_at) VALUES ($1, $2, $3, $4) RETURNING seq`,
		u.bucket, n, u.total+int64(n), u.expiry(lastUse))
	return err
}

// settle corrects a reservation to the uses that were made.
func (u *usage) settle(ctx context.Context, s session, n int, lastUse time.Time) error {
	switch {
	case u.reserved == 0:
		return nil
	case n == 0:
		return s.do(ctx, `DELETE FROM webhook_rate_uses WHERE seq = $1`, u.reserved)
	}
	return s.do(ctx, `UPDATE webhook_rate_uses SET uses = $2, upto = $3, expires_at = $4 WHERE seq = $1`,
		u.reserved, n, u.total+int64(n), u.expiry(lastUse))
}

// take spends one use of owner's quota, or gives a [QuotaError]. Rolling tx back returns the use.
func (o *Outbox) take(ctx context.Context, tx session, quota, owner string, rate Rate) error {
	bucket := bucketOf(quota, owner)
	if err := tx.lock(ctx, "rate "+bucket); err != nil {
		return err
	}
	now := o.now()
	u, err := tx.usage(ctx, bucket, rate, now)
	if err != nil {
		return err
	}
	if u.free() == 0 {
		return &QuotaError{What: quota, Rate: rate, RetryAfter: u.nextFree.Sub(now)}
	}
	return u.reserve(ctx, tx, 1, now)
}
