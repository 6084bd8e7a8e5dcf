package span

import "encoding/hex"

// TraceID is an OTLP trace id.
type TraceID [16]byte

// ID is an OTLP span id. The zero ID as a parent means "none".
type ID [8]byte

// IsZero reports whether the id is unset.
func (id TraceID) IsZero() bool { return id == TraceID{} }

func (id TraceID) String() string { return hex.EncodeToString(id[:]) }

// IsZero reports whether the id is unset.
func (id ID) IsZero() bool { return id == ID{} }

func (id ID) String() string { return hex.EncodeToString(id[:]) }
