package span

import "tracefixd/span/tagged"

// The fields of Tokens.
const (
	tokensRole        = 1
	tokensSource      = 2
	tokensResponse    = 3
	tokensUsage       = 4
	tokensOutputCost  = 5
	tokensExact       = 6
	tokensWrapsClient = 7
	tokensScope       = 8
	tokensFamily      = 9
	tokensEarly       = 10
)

// Append encodes t as a field, unless it says nothing.
func (t *Tokens) Append(b []byte, number tagged.Number) []byte {
	if t.Reported == 0 && t.Scope == 0 && !t.IsExact && !t.WrapsClient {
		return b
	}
	b, start := tagged.Begin(b, number)
	b = tagged.ExplicitUint(b, tokensRole, t.Role)
	b = tagged.Fixed32(b, tokensSource, t.Source)
	b = tagged.Fixed32(b, tokensResponse, t.Response)
	b = t.Usage.Append(b, tokensUsage)
	b = tagged.Uint(b, tokensOutputCost, t.OutputCost)
	b = tagged.Flag(b, tokensExact, t.IsExact)
	b = tagged.Flag(b, tokensWrapsClient, t.WrapsClient)
	b = tagged.Flag(b, tokensEarly, t.IsEarly)
	b = tagged.Fixed32(b, tokensScope, t.Scope)
	b = tagged.Uint(b, tokensFamily, t.Family)
	return tagged.End(b, start)
}

// Read replaces t with the content of the field that Append wrote.
func (t *Tokens) Read(message string) {
	*t = Tokens{}
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case tokensRole:
			t.Role = Role(r.Uint())
		case tokensSource:
			t.Source = r.Fixed32()
		case tokensResponse:
			t.Response = r.Fixed32()
		case tokensUsage:
			t.Usage.Read(r.Text())
		case tokensOutputCost:
			t.OutputCost = int64(r.Uint())
		case tokensExact:
			t.IsExact = true
		case tokensWrapsClient:
			t.WrapsClient = true
		case tokensEarly:
			t.IsEarly = true
		case tokensScope:
			t.Scope = r.Fixed32()
		case tokensFamily:
			t.Family = Family(r.Uint())
		}
	}
}

// usageCostSource is the field of a Usage that is no count.
const usageCostSource = 16

// Append encodes u as a field, unless it reports nothing. Each count's number is its Counter plus one.
func (u *Usage) Append(b []byte, number tagged.Number) []byte {
	if u.Reported == 0 {
		return b
	}
	b, start := tagged.Begin(b, number)
	for c, n := range u.All() {
		b = tagged.ExplicitUint(b, tagged.Number(c+1), n)
	}
	b = tagged.Uint(b, usageCostSource, u.CostSource)
	return tagged.End(b, start)
}

// Read replaces u with the content of the field that Append wrote.
func (u *Usage) Read(message string) {
	*u = Usage{}
	for r := tagged.Read(message); r.Next(); {
		if int(r.Number()) <= len(u.counts) {
			u.Set(Counter(r.Number()-1), int64(r.Uint()))
		} else if r.Number() == usageCostSource {
			u.CostSource = CostSource(r.Uint())
		}
	}
}
