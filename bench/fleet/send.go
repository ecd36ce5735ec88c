package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"math"
	"slices"
	"sync"
	"time"
)

// A request is an upload to send. At a fixed rate its latency counts from the
// time it was due, so that a stall is charged to every upload that it delays.
type request struct {
	body []byte
	due  time.Time
}

func send(args []string) error {
	fs := flag.NewFlagSet("send", flag.ExitOnError)
	var server target
	server.register(fs)
	path := fs.String("file", "", "request file")
	conns := fs.Int("connections", 8, "uploads in flight at once")
	rate := fs.Float64("rate", 0, "uploads per second; 0 for as fast as the server answers")
	limit := fs.Duration("timeout", 30*time.Minute, "give up after this long")
	settle := fs.Duration("settle", 0, "wait this long before reading the server's usage, to count deferred work")
	fs.Parse(args)
	if *conns < 1 || *rate < 0 {
		return errors.New("--connections must be positive, and --rate not negative")
	}
	clients, err := server.connect(*conns)
	if err != nil {
		return err
	}
	before, err := usageSince(server.pid, nil)
	if err != nil {
		return err
	}

	// The first refused upload ends the run: nothing is retried.
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	timer := time.AfterFunc(*limit, func() { fail(errors.New("--timeout reached")) })
	requests := make(chan request, *conns)
	times := make([][]time.Duration, *conns)
	var wg sync.WaitGroup
	began := time.Now()
	for i := range *conns {
		wg.Go(func() {
			for r := range requests {
				if ctx.Err() != nil {
					continue
				}
				c := <-clients
				_, took, err := c.call("push.v1.PusherService/Push", r.body)
				clients <- c
				if err != nil {
					fail(err)
					continue
				}
				if *rate > 0 {
					took = time.Since(r.due)
				}
				times[i] = append(times[i], took)
			}
		})
	}
	due := began
	err = scanFile(*path, func(_, r *io.SectionReader) error {
		body := make([]byte, r.Size())
		if _, err := io.ReadFull(r, body); err != nil {
			return err
		}
		if *rate > 0 {
			due = due.Add(time.Duration(float64(time.Second) / *rate))
			time.Sleep(time.Until(due))
		}
		requests <- request{body, due}
		return ctx.Err()
	})
	close(requests)
	wg.Wait()
	timer.Stop()
	seconds := time.Since(began).Seconds()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}

	time.Sleep(*settle)
	used, usageErr := usageSince(server.pid, before)
	all := slices.Concat(times...)
	return errors.Join(err, usageErr, printJSON(map[string]any{
		"complete":           err == nil,
		"uploads":            len(all),
		"seconds":            math.Round(seconds*1000) / 1000,
		"uploads_per_second": math.Round(float64(len(all))/seconds*10) / 10,
		"latency_ms": map[string]float64{
			"p50": percentile(all, 50), "p95": percentile(all, 95), "p99": percentile(all, 99), "max": percentile(all, 100),
		},
		"server": used,
	}))
}
