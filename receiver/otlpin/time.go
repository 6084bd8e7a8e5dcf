package otlpin

import (
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Any number is a valid OTLP time, so one is taken for another unit only if that puts it
// in these years. They start after 2001, which is the common test value 1e9 read as seconds.
const (
	year2005 = 1104537600e9
	year2100 = 4102444800e9
)

func plausible(nanos uint64) bool { return nanos >= year2005 && nanos < year2100 }

// rescaleTimes turns seconds, milliseconds and microseconds into nanoseconds.
func rescaleTimes(s *span.Span) (repairs span.Repairs) {
	if !plausible(s.Start) || !plausible(s.End) {
		start, end := decode.EpochNanos(s.Start), decode.EpochNanos(s.End)
		if s.Start != 0 && !plausible(start) || s.End != 0 && !plausible(end) {
			return 0
		}
		s.Start, s.End, repairs = start, end, span.RepairTime
	}
	for i := range s.Events {
		repairs |= rescale(&s.Events[i].Time)
	}
	return repairs
}

// rescale is for a time that has no other to agree with.
func rescale(time *uint64) span.Repairs {
	if plausible(*time) || !plausible(decode.EpochNanos(*time)) {
		return 0
	}
	*time = decode.EpochNanos(*time)
	return span.RepairTime
}
