package metrics

// Each tracer may have a name of its own for the service. Model calls with counts are easy to pair, and so show which names go together.

// partners has, for the hash of a service's name, the name under which its calls' twins come. It is stored on disk.
type partners map[uint32]partner

type partner struct {
	Service uint32
	// Credit is how many more model calls may lack a twin before it is forgotten.
	Credit int
}

func (p partners) areRelated(a, b uint32) bool {
	ofA, ofB := p[a].Service, p[b].Service
	return a == b || ofA == b || ofB == a || ofA != 0 && ofA == ofB
}

func (p partners) hasTwins(service uint32) bool { return p[service].Credit > 0 }

func (p partners) noteTwins(a, b uint32) {
	const credit, most = 256, 4096
	if len(p) >= most {
		clear(p)
	}
	p[a], p[b] = partner{b, credit}, partner{a, credit}
}

// noteLone takes a call that has no twin so far, so that a pair which was chance is forgotten.
func (p partners) noteLone(service uint32) {
	known := p[service]
	if known.Credit > 1 {
		p[service] = partner{known.Service, known.Credit - 1}
	} else {
		delete(p, service)
	}
}
