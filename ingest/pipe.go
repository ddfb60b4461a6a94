package ingest

import (
	"context"
	"io"

	"github.com/rs/zerolog"
)

// Pipe is a Stream that reads to the end of its input, in any form that Read knows. It delivers
// each record as it arrives, and keeps no checkpoint.
type Pipe struct {
	// Name is the lane, and the source in positions.
	Name   string
	Reader io.Reader
	// Log is told of input that cannot be cut into records.
	Log zerolog.Logger
}

// Run reads until the input or ctx ends. A Read that is blocked then is left behind.
func (p *Pipe) Run(ctx context.Context, to Receiver) error {
	input := cancellable(ctx, p.Reader)
	defer input.CloseWithError(nil)
	to.Health(nil)
	err := readPieces(input, p.Name, func(text []byte, at Position) error {
		// Stopping ends the input in the middle of a record, which is no fault of the record.
		if ctx.Err() != nil {
			return ctx.Err()
		}
		_, err := to.Deliver(ctx, Batch{Lane: p.Name, Messages: []Message{{Data: text, Position: at}}})
		return err
	}, func(problem Problem) {
		if ctx.Err() == nil {
			p.Log.Warn().Stringer("at", problem.Position).Msg("unreadable: " + problem.Reason)
		}
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}
