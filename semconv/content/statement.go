package content

import (
	"regexp"
	"slices"
	"strings"
)

// These go by a part of db.system.name.
var (
	commandStores = []string{"redis", "valkey", "memcached", "dragonfly", "keydb"}
	vectorStores  = []string{"vector", "chroma", "pinecone", "qdrant", "weaviate", "milvus", "lance", "marqo", "faiss"}
	sqlStores     = []string{"sql", "postgres", "maria", "oracle", "db2", "cockroach", "redshift", "duckdb", "h2"}
	// In SQL for the others, double quotes mostly enclose names.
	doubleQuotingStores = []string{"mysql", "maria", "tidb", "bigquery", "spanner", "cosmos", "couchbase", "hive", "neo4j"}
)

var (
	sqlVerbs = setOf(`select insert update delete merge upsert replace with create alter drop truncate call exec execute
		begin start commit rollback savepoint release pragma explain analyze show describe set reset use declare grant
		revoke lock copy vacuum refresh prepare deallocate discard fetch close listen unlisten notify if do`)
	// sqlOpening tells "select id from orders" from "select a gift for my mother".
	sqlOpening = regexp.MustCompile(`(?i)^(select\s+(distinct\s+)?(\*|\S+\s*[,(]|\S+\s+(from|as)\s|\S+$)|insert\s+into\s` +
		`|delete\s+from\s|update\s+\S+\s+set\s|with\s+\S+\s+as\s|(create|alter|drop)\s+(table|index|view)\s|\w+;?$)`)
	// valueKeywords are followed by values, not names.
	valueKeywords = setOf(`values value like ilike glob match in then else between against password`)
	// commands are taken for Redis's where no system is named.
	commands = setOf(`GET MGET SET SETEX DEL EXISTS EXPIRE INCR HGET HGETALL HSET LPUSH RPUSH PUBLISH PING`)
	// The first argument of these commands is not a key.
	keylessCommands = setOf(`auth hello echo ping eval eval_ro migrate`)
)

// Statement returns a database's or GraphQL's query without its quoted literals
// and comments. It reports false for a vector store's query, and for what is in no query language.
func (p *Policy) Statement(text, system string) (string, bool) {
	var buffer [32]byte
	system = toLower(buffer[:0], system)
	isAny := func(stores []string) bool {
		return slices.ContainsFunc(stores, func(store string) bool { return strings.Contains(system, store) })
	}
	isSQL := isAny(sqlStores)
	start, verb := firstWord(text)
	switch {
	case isAny(vectorStores):
		return "", false
	case isAny(commandStores), system == "" && commands[verb] && strings.HasPrefix(text, verb+" "):
		text = withoutArguments(text)
	case isSQL && isSQLVerb(verb), StartsAsSQL(text):
		text = withoutLiterals(text, !isAny(doubleQuotingStores))
	case startsAsCode(text[start:]):
		text = withoutLiterals(text, false)
	case !consistsOf(text, isWordByte) || !isSQL && system != "mongodb": // else a procedure's or a command's name
		return "", false
	}
	return maskSecrets(text, p.secrets&^findAssignments), true
}

// firstWord passes over the comments and parentheses that open a statement.
func firstWord(text string) (start int, word string) {
	for {
		start = skip(text, start, func(c byte) bool { return isSpace(c) || c == '(' || c == ';' })
		end := commentEnd(text, start)
		if end == start {
			return start, text[start:skip(text, start, isIdentifier)]
		}
		start = end
	}
}

func isSQLVerb(word string) bool {
	var buffer [16]byte
	return sqlVerbs[toLower(buffer[:0], first(word, len(buffer)))]
}

// StartsAsSQL reports whether text is SQL, whatever it was sent to. SET may be Redis's.
func StartsAsSQL(text string) bool {
	start, verb := firstWord(text)
	if !isSQLVerb(verb) || verb == "SET" {
		return false
	}
	return consistsOf(verb, isUpper) || sqlOpening.MatchString(first(text[start:], lookahead))
}

// startsAsCode recognises JSON, and the likes of "db.orders.find(", "MATCH (" and "query Orders {".
func startsAsCode(text string) bool {
	at := strings.IndexAny(text, "{[(")
	if at < 0 {
		return false
	}
	before := strings.TrimSpace(text[:at])
	verb, name, _ := strings.Cut(before, " ")
	isGraphQL := verb == "query" || verb == "mutation" || verb == "subscription"
	isCall := consistsOf(before, isWordByte) && (text[at] != '(' || !isPlainWord(before))
	return before == "" && strings.ContainsAny(text, ":{") || isCall || isGraphQL && !strings.Contains(name, " ")
}

// withoutArguments keeps the command and the key of "SET key value".
func withoutArguments(command string) string {
	var buffer [16]byte
	position, verb := 0, ""
	for at := skip(command, 0, isSpace); at < len(command); position++ {
		end := skip(command, at, func(c byte) bool { return !isSpace(c) })
		word := command[at:end]
		if position == 0 {
			verb = toLower(buffer[:0], word)
		}
		isName := len(word) <= maxLabelBytes && !strings.ContainsAny(word, `"'`)
		if word != "?" && (!isName || position > 1 || position == 1 && keylessCommands[verb]) {
			return command[:at] + "?"
		}
		at = skip(command, end, isSpace)
	}
	return command
}

// withoutLiterals takes a backslash for an escape unless the statement is then
// malformed. If it is so either way, the statement is cut at the first backslash.
func withoutLiterals(text string, quotesNames bool) string {
	masked, wellFormed := maskLiterals(text, quotesNames, true)
	backslash := strings.IndexByte(text, '\\')
	if wellFormed || backslash < 0 {
		return masked
	}
	masked, wellFormed = maskLiterals(text, quotesNames, false)
	if !wellFormed || strings.Count(text, `\'`)+strings.Count(text, `\"`) > 1 {
		masked, _ = maskLiterals(text[:backslash], quotesNames, false)
	}
	return masked
}

func maskLiterals(text string, quotesNames, escapes bool) (masked string, wellFormed bool) {
	e := editor{text: text}
	wellFormed = true
	var buffer [32]byte
	keyword := "" // the last bare word
	for at := 0; at < len(text); {
		c, end := text[at], at+1
		switch {
		case isQuote(c) || c == '`':
			var closed bool
			end, closed = literalEnd(text, at, escapes)
			wellFormed = wellFormed && closed
			if !isQuotedName(text, at, end, quotesNames, valueKeywords[keyword]) {
				e.replace(at, end, placeholderFor(c))
			}
		case c == '$' && byteAt(text, skip(text, end, isIdentifier)) == '$' && !isDigit(text[end]):
			body := skip(text, end, isIdentifier) + 1
			end = endOf(text, body, text[at:body])
			e.replace(at, end, "?")
		case isIdentifier(c):
			end = skip(text, at, func(c byte) bool { return isIdentifier(c) || c == '$' })
			keyword = toLower(buffer[:0], first(text[at:end], len(buffer)))
			if strings.HasPrefix(keyword, "0x") {
				e.replace(at, end, "?")
			} else if keyword == "identified" && end < len(text) { // by a password, which needs no quotes
				e.replace(end, len(text), " ?")
				end = len(text)
			}
		case c == '\\':
			wellFormed = false
		case commentEnd(text, at) > at:
			end = commentEnd(text, at)
			e.replace(at, end, " ")
		case c == '/' && byteAt(text, skipBack(text, at, isSpace)-1) == ':': // MongoDB's {name: /pattern/}
			end, _ = quotedEnd(text, at, true)
			e.replace(at, end, "?")
		}
		at = end
	}
	if e.copied == 0 {
		return text, wellFormed
	}
	return strings.TrimSpace(e.result()), wellFormed
}

// placeholderFor keeps JSON valid.
func placeholderFor(quote byte) string {
	if quote == '"' {
		return `"?"`
	}
	return "?"
}

// literalEnd also reads """block strings""", Oracle's q'[...]', and a quote that is doubled to escape it.
func literalEnd(text string, at int, escapes bool) (end int, closed bool) {
	if strings.HasPrefix(text[at:], `"""`) {
		return endOf(text, at+3, `"""`), true
	}
	if bracket := strings.IndexByte("[{(<!|#", byteAt(text, at+1)); bracket >= 0 && byteAt(text, at-1)|lowerCaseBit == 'q' {
		return endOf(text, at+2, "]})>!|#"[bracket:bracket+1]+"'"), true
	}
	end, closed = quotedEnd(text, at, escapes)
	for closed && byteAt(text, end) == text[at] {
		end, closed = quotedEnd(text, end, escapes)
	}
	return end, closed
}

// quotedEnd returns the position after the quote that closes the one at a position.
func quotedEnd(text string, at int, escapes bool) (end int, closed bool) {
	for end = at + 1; end < len(text); end++ {
		if text[end] == text[at] {
			return end + 1, true
		}
		if escapes && text[end] == '\\' {
			end++
		}
	}
	return len(text), false
}

// isQuotedName reports whether text[start:end] names a table, a column or a member of a document.
func isQuotedName(text string, start, end int, quotesNames, amongValues bool) bool {
	quote := text[start]
	name := strings.TrimSuffix(text[start+1:end], text[start:start+1])
	if len(name) > maxLabelBytes || !consistsOf(name, func(c byte) bool { return isWordByte(c) || c == '$' }) {
		return false
	}
	before, after := byteAt(text, skipBack(text, start, isSpace)-1), skip(text, end, isSpace)
	isMember := isOneOf(before, "{,") && byteAt(text, after) == ':' && byteAt(text, after+1) != ':'
	if isMember || quote == '`' {
		return true
	}
	isQualified := before == '.' || byteAt(text, end) == '.'
	return quote == '"' && quotesNames && (isQualified || !amongValues && !isOneOf(before, "=<>:|"))
}

// commentEnd returns at if no comment starts there.
func commentEnd(text string, at int) int {
	switch rest := text[at:]; {
	case strings.HasPrefix(rest, "/*"):
		depth := 0 // PostgreSQL's comments nest
		for ; at+1 < len(text); at++ {
			switch text[at : at+2] {
			case "/*":
				depth++
				at++
			case "*/":
				depth--
				at++
			}
			if depth == 0 {
				return at + 1
			}
		}
		return len(text)
	case strings.HasPrefix(rest, "--") && !isOneOf(byteAt(rest, 2), "(>"), // those are Cypher's edges
		strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "# "):
		return skip(text, at, func(c byte) bool { return c != '\n' })
	default:
		return at
	}
}
