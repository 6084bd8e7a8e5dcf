package span

// commonKeys are stored as their position, since keys would otherwise be most
// of a span's bytes. The list is part of the store's format: add only at its end.
var commonKeys = [...]string{
	"", "error.type", "session.id", "user.id", "server.address", "server.port", "client.address",
	"http.request.method", "http.response.status_code", "http.route", "http.method", "http.status_code", "http.url",
	"url.full", "url.path", "url.scheme", "user_agent.original",
	"network.peer.address", "network.peer.port", "network.protocol.version", "exception.type",
	"gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.conversation.id", "gen_ai.agent.name", "gen_ai.agent.id",
	"gen_ai.request.model", "gen_ai.request.max_tokens", "gen_ai.request.temperature", "gen_ai.request.stream",
	"gen_ai.response.model", "gen_ai.response.id", "gen_ai.response.finish_reasons",
	"gen_ai.tool.name", "gen_ai.tool.call.id", "gen_ai.tool.type",
	"tracefix.dialect", "tracefix.type", "tracefix.original_name", "tracefix.stripped.count", "tracefix.stripped.bytes", "tracefix.sampling.rate",
	"service.name", "service.version", "telemetry.sdk.name", "telemetry.sdk.language", "telemetry.sdk.version",
	"role", "parts", "type", "content",
}

// keySlots is a hash table of positions in commonKeys, plus one. A Go map would cost more than the bytes it saves.
var keySlots = func() (slots [1024]uint8) {
	for position, key := range commonKeys {
		slot := keySlot(key)
		for slots[slot] != 0 {
			slot = (slot + 1) % len(slots)
		}
		slots[slot] = uint8(position + 1)
	}
	return slots
}()

func keySlot(key string) int {
	if key == "" {
		return 0
	}
	return (len(key)*67 + int(key[len(key)/2])*13 + int(key[len(key)-1])) % 1024
}

// commonKey returns the position of key in commonKeys plus one, or 0.
func commonKey(key string) uint8 {
	slot := keySlot(key)
	for keySlots[slot] != 0 && commonKeys[keySlots[slot]-1] != key {
		slot = (slot + 1) % len(keySlots)
	}
	return keySlots[slot]
}
