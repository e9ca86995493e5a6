package owntable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// Save stores the table under a name, in place of any earlier table of that name. Queries see the earlier table until
// all of this one is stored. path is recorded as where the table came from.
func (t Table) Save(ctx context.Context, hub *client.Client, name, path string) (schemas.OwnTable, error) {
	name = strings.ToLower(name)
	if err := hub.CheckProposal(ctx, schemas.OwnProposal{Name: name}); err != nil {
		return schemas.OwnTable{}, err
	}
	columns, err := json.Marshal(t.Columns)
	if err != nil {
		return schemas.OwnTable{}, err
	}
	definition := schemas.OwnDefinition{TS: time.Now(), Name: name, Kind: schemas.OwnKindTable, Columns: schemas.JSON(columns)}
	if err := publish(ctx, hub, path, t.Rows, definition); err != nil {
		return schemas.OwnTable{}, err
	}
	return schemas.OwnTable{Name: name, Kind: definition.Kind, Saved: definition.TS.UTC(), Columns: t.Columns, Rows: schemas.Some(int64(len(t.Rows)))}, nil
}

// SaveView stores a query under a name, in place of any earlier view of that name.
func SaveView(ctx context.Context, hub *client.Client, name, query string) (schemas.OwnTable, error) {
	definition := schemas.OwnDefinition{TS: time.Now(), Name: strings.ToLower(name), Kind: schemas.OwnKindView, SQL: query}
	if strings.TrimSpace(query) == "" {
		return schemas.OwnTable{}, errors.New("the query is empty")
	}
	if err := hub.CheckProposal(ctx, schemas.OwnProposal{Name: definition.Name, SQL: query}); err != nil {
		return schemas.OwnTable{}, err
	}
	if err := publish(ctx, hub, "", nil, definition); err != nil {
		return schemas.OwnTable{}, err
	}
	saved, err := find(ctx, hub, definition.Name)
	if err != nil {
		return schemas.OwnTable{}, err
	}
	return saved[0], nil
}

// Delete deletes tables and views, and returns what they were. If one of the names is unknown, it deletes nothing.
func Delete(ctx context.Context, hub *client.Client, names ...string) ([]schemas.OwnTable, error) {
	if info, err := hub.Info(ctx); err != nil {
		return nil, err
	} else if info.Role != schemas.RoleAdmin {
		return nil, fmt.Errorf("a token of the role %s may not delete tables or views; that takes the role admin", info.Role)
	}
	found, err := find(ctx, hub, names...)
	if err != nil {
		return nil, fmt.Errorf("nothing was deleted: %w", err)
	}
	deletions := make([]schemas.OwnDefinition, len(found))
	for i, t := range found {
		deletions[i] = schemas.OwnDefinition{TS: time.Now(), Name: t.Name, Kind: schemas.OwnKindDeleted}
	}
	return found, publish(ctx, hub, "", nil, deletions...)
}

// find returns the tables and views that have the names, each once.
func find(ctx context.Context, hub *client.Client, names ...string) ([]schemas.OwnTable, error) {
	all, err := hub.OwnTables(ctx)
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, name := range names {
		if name = strings.ToLower(name); !slices.ContainsFunc(all, func(t schemas.OwnTable) bool { return t.Name == name }) {
			return nil, fmt.Errorf("none of your own tables and views is called %q; `gpudyno tables` lists them", name)
		}
		wanted[name] = true
	}
	return slices.DeleteFunc(all, func(t schemas.OwnTable) bool { return !wanted[t.Name] }), nil
}

// publish returns once the hub has applied the definitions.
func publish(ctx context.Context, hub *client.Client, path string, rows []schemas.OwnRow, definitions ...schemas.OwnDefinition) error {
	source, err := collector.Open(ctx, hub, schemas.Source{Kind: "own", Path: path}, collector.Options{})
	if err != nil {
		return err
	}
	defer collector.AbortAll(ctx, []*collector.Source{source})
	if err := collector.Publish(ctx, source, rows...); err != nil {
		return err
	}
	if err := collector.Publish(ctx, source, definitions...); err != nil {
		return err
	}
	_, err = source.Close(ctx)
	return err
}
