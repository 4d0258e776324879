package main

import (
	"context"
	"math/bits"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"
)

func init() {
	service.MustRegisterBatchOutput("postgres_rows", service.NewConfigSpec().Fields(
		service.NewStringField("url"),
		service.NewStringField("prefix").Description("The statement, up to its rows."),
		service.NewBloblangField("args_mapping").Description("Gives a message's row, as an array."),
		service.NewStringField("suffix").Description("The statement, after its rows."),
	), func(conf *service.ParsedConfig, _ *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
		output := rowOutput{
			connection: must(pgx.Connect(context.Background(), must(conf.FieldString("url")))),
			prefix:     must(conf.FieldString("prefix")),
			row:        must(conf.FieldBloblang("args_mapping")),
			suffix:     must(conf.FieldString("suffix")),
			statements: map[int]string{},
		}
		// One batch at a time keeps the changes to a key in order.
		return output, service.BatchPolicy{}, 1, nil
	})
}

// rowOutput writes a batch in one transaction, as statements of many rows.
type rowOutput struct {
	noLifecycle
	connection     *pgx.Conn
	prefix, suffix string
	row            *bloblang.Executor
	// By their number of rows.
	statements map[int]string
}

func (out rowOutput) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	var statements pgx.Batch
	rows := batch.BloblangExecutor(out.row)
	for next := 0; next < len(batch); {
		// Powers of two, so that there are few statements to prepare.
		count := 1 << (bits.Len(uint(len(batch)-next)) - 1)
		var values []any
		for end := next + count; next < end; next++ {
			row := must(must(rows.Query(next)).AsStructured()).([]any)
			if values == nil {
				values = make([]any, 0, count*len(row))
			}
			values = append(values, row...)
		}
		statements.Queue(out.statement(count, len(values)/count), values...)
	}
	return out.connection.SendBatch(ctx, &statements).Close()
}

func (out rowOutput) statement(rows, columns int) string {
	if _, known := out.statements[rows]; !known {
		tuples, places := make([]string, rows), make([]string, columns)
		for row := range tuples {
			for column := range places {
				places[column] = "$" + strconv.Itoa(row*columns+column+1)
			}
			tuples[row] = "(" + strings.Join(places, ",") + ")"
		}
		out.statements[rows] = out.prefix + " " + strings.Join(tuples, ",") + " " + out.suffix
	}
	return out.statements[rows]
}
