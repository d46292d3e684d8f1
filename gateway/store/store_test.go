package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/edge-governance/edge/gateway/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(storetest.Main(m)) }

func open(t *testing.T, location string, deliver func(string)) *DB {
	t.Helper()
	db, err := Open(t.Context(), location, deliver)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func ignore(string) {}

func exec(t *testing.T, db *DB, query string, args ...any) {
	t.Helper()
	if err := db.Write(t.Context(), func(tx *Tx) error { _, err := tx.Exec(query, args...); return err }); err != nil {
		t.Fatal(err)
	}
}

func TestFailedWritesLeaveNothingAndLockedOnesLoseNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		db := open(t, location, ignore)
		exec(t, db, "INSERT INTO wakes (device, times) VALUES ('a', 0)")
		refused := errors.New("refused")
		var writers sync.WaitGroup
		for i := range 200 {
			writers.Go(func() {
				var committed bool
				want := []error{nil, refused}[i%2]
				err := db.Write(t.Context(), func(tx *Tx) error {
					var times int64
					if err := errors.Join(tx.Lock("a"), tx.Row("SELECT times FROM wakes").Scan(&times)); err != nil {
						return err
					}
					tx.AfterCommit(func() { committed = true })
					_, err := tx.Exec("UPDATE wakes SET times = $1", times+1)
					return errors.Join(err, want)
				})
				if !errors.Is(err, want) || committed != (want == nil) {
					t.Errorf("got %v and committed=%v, want %v", err, committed, want)
				}
			})
		}
		writers.Wait()
		if times, err := All(db.Read(t.Context()), One[int64], "SELECT times FROM wakes"); err != nil || !slices.Equal(times, []int64{100}) {
			t.Errorf("got %v, %v; want 100", times, err)
		}
	})
}

func TestColumnsRoundTrip(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		db := open(t, location, ignore)
		at, names := time.UnixMilli(1800000000123).UTC(), []string{"a\x00", "é"}
		exec(t, db, "INSERT INTO policies (serial, issued, actor, change, source, killed) VALUES (1, $1, '', '', $2, $3)", Time(&at), []byte("007"), JSON(&names))
		var gotAt time.Time
		var gotNames []string
		var source []byte
		err := db.Read(t.Context()).Row("SELECT issued, source, killed FROM policies").Scan(Time(&gotAt), &source, JSON(&gotNames))
		if err != nil || !gotAt.Equal(at) || string(source) != "007" || !slices.Equal(gotNames, names) {
			t.Errorf("got %v %q %q, %v", gotAt, source, gotNames, err)
		}
		if err := db.Read(t.Context()).Row("SELECT name FROM admins").Scan(new(string)); !errors.Is(err, ErrNoRows) {
			t.Errorf("an empty table gave %v", err)
		}
	})
}

func publish(t *testing.T, db *DB, event string, outcome error) {
	t.Helper()
	if err := db.Write(t.Context(), func(tx *Tx) error { return errors.Join(tx.Publish(event), outcome) }); !errors.Is(err, outcome) {
		t.Fatal(err)
	}
}

func expectEvent(t *testing.T, events chan string, want string) {
	t.Helper()
	select {
	case got := <-events:
		if got != want {
			t.Fatalf("got event %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("no event %q", want)
	}
}

func TestOnlyCommittedEventsAreDelivered(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		events := make(chan string, 10)
		db := open(t, location, func(event string) { events <- event })
		publish(t, db, "undone", errors.New("refused"))
		publish(t, db, "done", nil)
		expectEvent(t, events, "done")
	})
}

func TestEventsReachAnotherReplicaAfterItsConnectionBreaks(t *testing.T) {
	location, events := storetest.Postgres(t), make(chan string, 10)
	open(t, location, func(event string) { events <- event })
	other := open(t, location, ignore)
	exec(t, other, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'")
	expectEvent(t, events, Missed)
	publish(t, other, "after", nil)
	expectEvent(t, events, "after")
}

func TestDeadlockedWritesBothFinish(t *testing.T) {
	db := open(t, storetest.Postgres(t), ignore)
	var holding, writers sync.WaitGroup
	holding.Add(2)
	for _, names := range [][2]string{{"a", "b"}, {"b", "a"}} {
		holds := sync.OnceFunc(holding.Done)
		writers.Go(func() {
			err := db.Write(t.Context(), func(tx *Tx) error {
				err := tx.Lock(names[0])
				holds()
				holding.Wait()
				return errors.Join(err, tx.Lock(names[1]))
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
}

func TestReplicasMigrateTogether(t *testing.T) {
	location := storetest.Postgres(t)
	var replicas sync.WaitGroup
	for range 4 {
		replicas.Go(func() {
			db, err := Open(t.Context(), location, ignore)
			if err == nil {
				err = db.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	replicas.Wait()
}

func TestMigrationsApplyWhollyAndANewerDatabaseIsRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		db := open(t, location, ignore)
		newer := fstest.MapFS{}
		entries, _ := migrations.ReadDir("migrations")
		for _, entry := range entries {
			newer["migrations/"+entry.Name()] = &fstest.MapFile{Data: []byte("must not run twice")}
		}
		newer["migrations/999_next.sql"] = &fstest.MapFile{Data: []byte("CREATE TABLE later (id BIGINT); broken")}
		if err := db.migrate(t.Context(), newer); err == nil || !strings.Contains(err.Error(), "999_next") {
			t.Fatalf("a broken migration gave %v", err)
		}
		newer["migrations/999_next.sql"].Data = []byte("CREATE TABLE later (id BIGINT);")
		if err := db.migrate(t.Context(), newer); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(t.Context(), location, ignore); err == nil || !strings.Contains(err.Error(), "newer edge-gateway") {
			t.Errorf("an older gateway got %v", err)
		}
	})
}

func TestSQLitePathMayHoldAnyCharacter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b#c%20é.db")
	open(t, path, ignore)
	if _, err := os.Stat(path + "-wal"); err != nil {
		t.Error(err)
	}
}

func TestAheadKeepsTheOrderAndStopsAtAnError(t *testing.T) {
	storetest.Each(t, func(t *testing.T, location string) {
		const count = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999) SELECT i FROM n ORDER BY i"
		q, failed := open(t, location, ignore).Read(t.Context()), errors.New("failed")
		failAt := func(bad, i int) error { return map[int]error{bad: failed}[i] }
		for _, c := range []struct {
			badScan, badUse, used int
			want                  error
		}{{-1, -1, 1000, nil}, {500, -1, 500, failed}, {-1, 10, 11, failed}} {
			used := 0
			err := Ahead(q, func(row Scanner) (int, error) {
				i, err := One[int](row)
				return i, errors.Join(err, failAt(c.badScan, i))
			}, func(i int) error {
				if used++; i != used-1 {
					t.Errorf("row %d came as number %d", i, used)
				}
				return failAt(c.badUse, i)
			}, count)
			if !errors.Is(err, c.want) || used != c.used {
				t.Errorf("%+v used %d rows, and gave %v", c, used, err)
			}
		}
	})
}
