package store

// CountDamage adds to Damaged what was found before the store was opened.
func (s *Store) CountDamage(times int64) { s.damaged.Add(times) }
