package outbox_test

import (
	"database/sql"

	wsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	_ "github.com/mattn/go-sqlite3"

	"github.com/rgen/rgen/internal/must"
)

// watermill-sql has adapters for PostgreSQL and MySQL. These bend them to SQLite, which needs no server.
var (
	schema  = sqliteSchema{wsql.DefaultMySQLSchema{GenerateMessagesTableName: func(string) string { return "outbox" }}}
	offsets = sqliteOffsets{}
)

type sqliteSchema struct{ wsql.DefaultMySQLSchema }

func (sqliteSchema) SelectQuery(wsql.SelectQueryParams) (wsql.Query, error) {
	return wsql.Query{Query: "SELECT id, uuid, payload, metadata FROM outbox ORDER BY id LIMIT 100"}, nil
}

type sqliteOffsets struct {
	wsql.PostgreSQLQueueOffsetsAdapter
}

func (sqliteOffsets) AckMessageQuery(p wsql.AckMessageQueryParams) (wsql.Query, error) {
	return wsql.Query{Query: "DELETE FROM outbox WHERE id <= ?", Args: []any{p.LastRow.Offset}}, nil
}

func openDatabase() *sql.DB {
	db := must.Get(sql.Open("sqlite3", ":memory:"))
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	must.Get(db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY);
		CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, uuid TEXT, payload BLOB, metadata BLOB)`))
	return db
}
