package decode

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// An epoch number's unit follows from its size: read in any other unit, it
// would fall before 1974 or after the year 5000.
const (
	maxSeconds = 1e11
	maxMillis  = 1e14
	maxMicros  = 1e17
)

// EpochNanos returns an epoch time given in seconds, milliseconds, microseconds or nanoseconds as nanoseconds.
func EpochNanos(epoch uint64) uint64 {
	unit := epochUnit(float64(epoch))
	if epoch > math.MaxInt64/unit {
		return 0
	}
	return epoch * unit
}

func epochUnit(epoch float64) uint64 {
	switch {
	case epoch < maxSeconds:
		return uint64(time.Second)
	case epoch < maxMillis:
		return uint64(time.Millisecond)
	case epoch < maxMicros:
		return uint64(time.Microsecond)
	}
	return 1
}

// Time reads a JSON number or string with ParseTime.
func Time(value Record) uint64 {
	if value.Type == gjson.Number {
		return ParseTime(value.Raw)
	}
	return ParseTime(value.Str)
}

// Only spellings that name one instant are read; a time without a zone is UTC, as SQLite and most logs write it.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05",
	"2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05 Z0700", "2006-01-02T15:04:05 Z0700 MST", "2006-01-02T15:04:05 UTC",
	"20060102T150405Z0700", "Mon, 02 Jan 2006 15:04:05 GMT", time.RFC1123Z,
}

// ParseTime reads an epoch number in any unit, or a date with a time, as Unix nanoseconds. It returns 0 for anything else.
func ParseTime(text string) uint64 {
	text = strings.TrimSpace(text)
	if text == "" {
		return 0
	}
	if strings.ContainsAny(text, ":Tt ") {
		return parseDate(text)
	}
	return parseEpoch(text)
}

func parseEpoch(text string) uint64 {
	if epoch, err := strconv.ParseUint(text, 10, 64); err == nil {
		return EpochNanos(epoch)
	}
	if epoch, err := strconv.ParseFloat(text, 64); err == nil {
		// A double holds today's time to a quarter of a microsecond; finer digits are noise.
		micros := math.Round(epoch * float64(epochUnit(epoch)) / 1e3)
		if micros > 0 && micros < math.MaxInt64/1e3 {
			return uint64(micros) * 1e3
		}
	}
	return 0
}

func parseDate(text string) uint64 {
	const date = len("2006-01-02")
	if len(text) > date && text[0] <= '9' && (text[date] != 'T' || text[4] == '/' || text[len(text)-1] == 'z') {
		if text[date] == ' ' {
			text = text[:date] + "T" + text[date+1:]
		}
		text = strings.ToUpper(strings.Replace(text, "/", "-", 2))
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil && t.Year() >= 1970 && t.Year() < 2262 {
			return uint64(t.UnixNano())
		}
	}
	return 0
}
