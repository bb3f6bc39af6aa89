package outbox

import (
	"cmp"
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

	// uses and lastUse say what to reserve or settle: how many, and the latest time of any.
	uses    int
	lastUse time.Time
	// reserved is the row that reserveUses made, or zero.
	reserved int64
}

func (u *usage) free() int { return max(u.rate.N-u.used, 0) }

// correct sets the uses that a reservation came to, and reports whether that is worth storing. It is not if the only
// gain is that they would expire a moment sooner, and the rate is far from being reached.
func (u *usage) correct(uses int, lastUse time.Time) bool {
	needless := uses == u.uses && !lastUse.After(u.lastUse) && u.used+uses <= u.rate.N/16
	if u.uses, u.lastUse = uses, lastUse; uses == 0 {
		// It expires at once. Otherwise it would tie with the row before, and could hide that one's uses.
		u.lastExpiry = time.Time{}
	}
	return !needless
}

// A useRow is a row of webhook_rate_uses, and the index of its usage.
type useRow struct {
	N       int    `json:"n,omitempty"`
	Seq     int64  `json:"reserved,omitempty"`
	Bucket  string `json:"bucket,omitempty"`
	Uses    int    `json:"uses,omitempty"`
	Upto    int64  `json:"upto,omitempty"`
	Expires int64  `json:"expires,omitempty"`
}

func useRows(all []*usage) string {
	rows := make([]useRow, len(all))
	for i, u := range all {
		expires := u.lastExpiry
		if u.uses > 0 {
			expires = later(expires, u.lastUse.Add(u.rate.Per))
		}
		rows[i] = useRow{i, u.reserved, u.bucket, u.uses, u.total + int64(u.uses), micros(expires)}
	}
	return toJSON(rows)
}

// readUsage fills in each usage, given its bucket.
func (s session) readUsage(ctx context.Context, all []*usage, now time.Time) error {
	if len(all) == 0 {
		return nil
	}
	// The total goes on from the newest row even if that has expired, since it has not for a slower clock.
	const (
		uses   = ` FROM webhook_rate_uses WHERE bucket = c.bucket`
		oldest = uses + ` AND expires_at > $2 ORDER BY expires_at, upto LIMIT 1`
		newest = uses + ` ORDER BY expires_at DESC, upto DESC LIMIT 1`
	)
	_, err := queryAll(ctx, s, func(rows *sql.Rows, n *int) error {
		var before, total sql.NullInt64
		var nextFree, lastExpiry storedTime
		if err := rows.Scan(n, &before, &nextFree, &total, &lastExpiry); err != nil {
			return err
		}
		u := all[*n]
		if u.total, u.nextFree, u.lastExpiry = total.Int64, time.Time(nextFree), time.Time(lastExpiry); before.Valid {
			u.used = int(total.Int64 - before.Int64)
		}
		return nil
	}, `SELECT c.n, (SELECT upto - uses`+oldest+`), (SELECT expires_at`+oldest+`),
			(SELECT upto`+newest+`), (SELECT expires_at`+newest+`)
		FROM {table $1 c: n BIGINT, bucket TEXT}`, useRows(all), micros(now))
	return err
}

// reserveUses stores the uses that each usage will make.
func (s session) reserveUses(ctx context.Context, all []*usage) error {
	if len(all) == 0 {
		return nil
	}
	byBucket := make(map[string]*usage, len(all))
	for _, u := range all {
		byBucket[u.bucket] = u
	}
	_, err := queryAll(ctx, s, func(rows *sql.Rows, bucket *string) error {
		var seq int64
		if err := rows.Scan(bucket, &seq); err != nil {
			return err
		}
		byBucket[*bucket].reserved = seq
		return nil
	}, `INSERT INTO webhook_rate_uses (bucket, uses, upto, expires_at) SELECT bucket, uses, upto, expires
		FROM {table $1 c: bucket TEXT, uses BIGINT, upto BIGINT, expires BIGINT} RETURNING bucket, seq`, useRows(all))
	return err
}

// settleUses corrects each reservation to the uses that were made.
func (s session) settleUses(ctx context.Context, all []*usage) error {
	if len(all) == 0 {
		return nil
	}
	return s.do(ctx, `UPDATE webhook_rate_uses SET uses = c.uses, upto = c.upto, expires_at = c.expires
		FROM {table $1 c: reserved BIGINT, uses BIGINT, upto BIGINT, expires BIGINT} WHERE seq {is c.reserved}`,
		useRows(all))
}

// spend takes one use of owner's quota, or gives a [QuotaError]. Rolling tx back returns the use.
func (o *Outbox) spend(ctx context.Context, tx session, quota, owner string, rate Rate) error {
	u := &usage{bucket: bucketOf(quota, owner), rate: rate, uses: 1}
	if err := tx.lock(ctx, "rate "+u.bucket); err != nil {
		return err
	}
	now := o.now()
	if err := tx.readUsage(ctx, []*usage{u}, now); err != nil {
		return err
	}
	if u.lastUse = now; u.free() == 0 {
		return &QuotaError{What: quota, Rate: rate, RetryAfter: u.nextFree.Sub(now)}
	}
	return tx.reserveUses(ctx, []*usage{u})
}

func (o *Outbox) rateOf(e *endpointRow) Rate { return cmp.Or(e.Rate, o.config.Deliveries) }
