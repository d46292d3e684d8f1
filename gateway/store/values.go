package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge-governance/edge/internal/cli"
)

// Placeholders is "$1, $2" and so on.
func Placeholders(count int) string {
	marks := make([]string, count)
	for i := range marks {
		marks[i] = fmt.Sprint("$", i+1)
	}
	return strings.Join(marks, ", ")
}

// Text makes any text fit a TEXT column.
func Text(text string, limit int) string {
	return cli.Printable(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// AsStored gives a device's time as it will read back. One that JSON could not write again becomes none.
func AsStored(at time.Time) time.Time {
	if at = at.UTC().Truncate(time.Millisecond); at.UnixMilli() <= 0 || at.Year() > 9000 {
		return time.Time{}
	}
	return at
}

// Each runs a query whose rows are summed up and not kept.
func Each(q Querier, read func(Scanner) error, query string, args ...any) error {
	_, err := All(q, func(row Scanner) (struct{}, error) { return struct{}{}, read(row) }, query, args...)
	return err
}

// Ahead is Each for rows that take about as long to use as to read. Scan runs on another goroutine, a few rows ahead.
func Ahead[T any](q Querier, scan func(Scanner) (T, error), use func(T) error, query string, args ...any) error {
	const rowsAhead = 64
	using, stop := context.WithCancel(context.Background())
	rows := make(chan T, rowsAhead)
	var reading errgroup.Group
	defer reading.Wait() //nolint:errcheck // use's error comes first
	defer stop()
	reading.Go(func() error {
		defer close(rows)
		return Each(q, func(row Scanner) error {
			one, err := scan(row)
			if err != nil {
				return err
			}
			select {
			case rows <- one:
			case <-using.Done():
			}
			return using.Err()
		}, query, args...)
	})
	for row := range rows {
		if err := use(row); err != nil {
			return err
		}
	}
	return reading.Wait()
}

// OneJSON reads a row of a single JSON column, for All.
func OneJSON[T any](row Scanner) (*T, error) {
	value := new(T)
	return value, row.Scan(JSON(value))
}

// OptionalJSON is OneJSON for a row that may be missing, which gives nil.
func OptionalJSON[T any](row Scanner) (*T, error) {
	value, err := OneJSON[T](row)
	if errors.Is(err, ErrNoRows) {
		return nil, nil
	}
	return value, err
}

// Hash is what is stored of a secret. Secrets are random and long, so a slow hash would add nothing.
func Hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// NewID makes a random key for a row.
func NewID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// Now is in UTC and as precise as the database, so that a time reads back as it was written.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
