// Benthos, the engine of Redpanda Connect and Bento, which comes without connectors.
//
// The ones here only move bytes. Unpacking, splitting, parsing, mapping and compressing are
// Benthos's own, as each file in configs/ sets them up.
package main

import (
	"context"

	"github.com/redpanda-data/benthos/v4/public/service"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure/extended"
)

func main() {
	service.RunCLI(context.Background())
}

// must ends the process on an error: a run in which anything failed does not count.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// noLifecycle is for a connector that is ready once it is made, and ends with the process.
type noLifecycle struct{}

func (noLifecycle) Connect(context.Context) error { return nil }
func (noLifecycle) Close(context.Context) error   { return nil }

// handover is an input whose batches come from goroutines of its own.
type handover struct {
	noLifecycle
	batches chan delivery
}

type delivery struct {
	batch service.MessageBatch
	done  func()
}

func (h handover) ReadBatch(ctx context.Context) (service.MessageBatch, service.AckFunc, error) {
	select {
	case next, open := <-h.batches:
		if !open {
			return nil, nil, service.ErrEndOfInput
		}
		return next.batch, func(_ context.Context, err error) error {
			check(err)
			next.done()
			return nil
		}, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}
