package metrics

import "slices"

// Two spans can be alike by chance. So they are twins only between services of which many model calls are alike.
// The two services may be one, or two tracers' names for one.

// partners has the tally of each service, by the hash of its name. It is stored on disk.
type partners map[uint32]*tally

// tally counts a service's latest model calls, and how many were like one in another trace.
type tally struct {
	Calls int
	Alike [3]likeness
}

type likeness struct {
	Service uint32
	Calls   int
}

// isPartner takes a quarter for many: where both tracers have one name, half of its calls have come first.
func (t *tally) isPartner(l likeness) bool { return l.Calls > 0 && 4*l.Calls >= t.Calls }

func (p partners) arePartners(a, b uint32) bool { return p.leans(a, b) || p.leans(b, a) }

func (p partners) leans(service, toward uint32) bool {
	t := p[service]
	return t != nil && slices.ContainsFunc(t.Alike[:], func(l likeness) bool { return l.Service == toward && t.isPartner(l) })
}

func (p partners) hasPartner(service uint32) bool {
	t := p[service]
	return t != nil && slices.ContainsFunc(t.Alike[:], t.isPartner)
}

func (p partners) countCall(service uint32) {
	const latest, mostServices = 256, 4096
	if p[service] == nil {
		if len(p) >= mostServices {
			clear(p)
		}
		p[service] = &tally{}
	}
	t := p[service]
	if t.Calls >= latest {
		t.Calls /= 2
		for i := range t.Alike {
			t.Alike[i].Calls /= 2
		}
	}
	t.Calls++
}

// countAlike takes a call of a service that is like one of another. A newcomer takes the place of the least alike.
func (p partners) countAlike(service, other uint32) {
	t := p[service]
	if t == nil {
		return
	}
	least := &t.Alike[0]
	for i := range t.Alike {
		l := &t.Alike[i]
		if l.Service == other && l.Calls > 0 {
			l.Calls++
			return
		}
		if l.Calls < least.Calls {
			least = l
		}
	}
	*least = likeness{other, 1}
}
