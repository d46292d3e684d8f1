package ledger

import bolt "go.etcd.io/bbolt"

// Mapping is an idle.Mapping of the store, whose pages a long report leaves resident.
func (l *Ledger) Mapping(use func(address uintptr)) {
	_ = l.store.view(func(tx *bolt.Tx) error { // a store that cannot be read has none
		use(tx.DB().Info().Data)
		return nil
	})
}
