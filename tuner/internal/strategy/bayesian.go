package strategy

import "github.com/gpudyno/gpudyno/tuner/internal/transfer"

func newBayesian(ledger *Ledger, _ *transfer.Hints) genetic { return genetic{ledger} }
