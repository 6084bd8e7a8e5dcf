"""Writes table.tsv from the data of the genai-prices package, and records that package's answers for the tests.

    pip install genai-prices==VERSION
    python semconv/price/generate.py RELEASE_DATE

table.go describes the format.
"""

import gzip
import json
import re
import sys
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib.metadata import distribution
from itertools import product
from pathlib import Path
from typing import Any

from genai_prices import Usage, __version__, calc_price, types
from genai_prices.data import providers

HERE = Path(__file__).parent

# The package's prices that spans have counts for, and their names in the table.
UNITS = {
    "input_mtok": "input",
    "output_mtok": "output",
    "cache_read_mtok": "cache_read",
    "cache_write_mtok": "cache_write",
    "output_reasoning_mtok": "reasoning",
    "input_audio_mtok": "audio_input",
    "output_audio_mtok": "audio_output",
    "cache_audio_read_mtok": "audio_cache_read",
    "input_image_mtok": "image_input",
    "output_image_mtok": "image_output",
    "cache_image_read_mtok": "image_cache_read",
    "requests_kcount": "request",
}

Constraint = types.StartDateConstraint | types.TimeOfDateConstraint | None


def alternatives(clause: Any) -> list[list[str]]:
    """Returns a match as alternatives, each a list of tests that must all hold."""
    match clause:
        case None:
            return []
        case types.ClauseOr():
            return [tests for part in clause.or_ for tests in alternatives(part)]
        case types.ClauseAnd():
            return [[test for tests in choice for test in tests] for choice in product(*map(alternatives, clause.and_))]
        case types.ClauseEquals():
            return [["=" + clause.equals.lower()]]
        case types.ClauseStartsWith():
            return [["^" + clause.starts_with.lower()]]
        case types.ClauseEndsWith():
            return [["$" + clause.ends_with.lower()]]
        case types.ClauseContains():
            return [["*" + clause.contains.lower()]]
    # Go has no lookahead. The package uses it only at the start, to exclude names.
    lookahead = re.fullmatch(r"\^\(\?!((?:[^()]|\([^()]*\))*)\)(.*)", clause.regex)
    if lookahead:
        excluded, rest = lookahead.groups()
        return [[f"!^(?:{excluded})"] + ([f"~^{rest}"] if rest else [])]
    return [["~" + clause.regex]]


def match_text(clause: Any) -> str:
    choices = alternatives(clause)
    assert not any(set(test) & set(";&\t\n") for tests in choices for test in tests), clause
    return ";".join(dict.fromkeys("&".join(tests) for tests in choices))


def number(value: Decimal) -> float:
    return int(value) if value == int(value) else float(value)


def schedule(constraint: Constraint, prices: types.ModelPrice) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    if isinstance(constraint, types.StartDateConstraint):
        entry["from"] = int(datetime.combine(constraint.start_date, time(), UTC).timestamp())
    elif constraint:
        ends = constraint.start_time, constraint.end_time
        assert not any(end.utcoffset() for end in ends), constraint
        entry["daily"] = [end.hour * 3600 + end.minute * 60 + end.second for end in ends]
    entry["rates"] = {}
    for key, name in UNITS.items():
        price = getattr(prices, key)
        scale = 1000 if key.endswith("_kcount") else 1
        if isinstance(price, types.TieredPrices):
            tiers = [n for tier in price.tiers for n in (tier.start, number(tier.price * scale))]
            entry["rates"][name] = [number(price.base * scale), *tiers]
        elif price is not None:
            entry["rates"][name] = [number(price * scale)]
    return entry


def standard_prices(model: types.ModelInfo) -> list[types.ConditionalPrice]:
    return model.prices if isinstance(model.prices, list) else [types.ConditionalPrice(prices=model.prices)]


def service_tiers(model: types.ModelInfo) -> list[types.PriceVariant]:
    return [variant for variant in model.price_variants or [] if list(variant.when) == ["service_tier"]]


def is_priced_by_tokens(model: types.ModelInfo) -> bool:
    """Is false for a model that is sold by the second or the page, which would seem to be free."""
    priced = {key for each in standard_prices(model) for key, price in vars(each.prices).items() if price is not None}
    return not priced or bool(priced & UNITS.keys())


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def table(released: date) -> Iterator[str]:
    yield f"{released}\tgenai-prices {__version__}\n"
    for provider in providers:
        names = match_text(provider.provider_match), match_text(provider.model_match)
        yield "\n" + "\t".join([provider.id, *names, " ".join(provider.fallback_model_providers or [])]) + "\n"
        for model in provider.models:
            schedules = [schedule(each.constraint, each.prices) for each in standard_prices(model)]
            for variant in service_tiers(model):
                schedules.append(
                    {"service": variant.when["service_tier"]} | schedule(variant.constraint, variant.prices)
                )
            yield f"{match_text(model.match)}\t{compact(schedules if is_priced_by_tokens(model) else [])}\n"


def examples(clause: Any) -> Iterator[str]:
    """Yields names that a match is likely to hold for."""
    for tests in alternatives(clause):
        kind, text = tests[0][0], tests[0][1:]
        if kind == "~":
            text = text.replace(r"\d{8}", "20260102").replace(r"\d{4}", "2026").replace(r"\d{2}", "01")
            text = text.replace(r"\d", "1").replace("\\", "").strip("^$")
        yield {"^": f"{text}-x", "$": f"x.{text}", "*": f"x.{text}-x"}.get(kind, text)
        if len(tests) > 1:
            yield f"{text}-tts"
        if re.search(r"-20\d\d-\d\d-\d\d$", text):
            yield text[:-10] + text[-10:].replace("-", "")


def moments(model: types.ModelInfo, released: date) -> list[datetime]:
    """Returns the release date, and both sides of each moment at which the model's price changes."""
    changes = set()
    for constraint in [each.constraint for each in standard_prices(model)] + [
        v.constraint for v in service_tiers(model)
    ]:
        if isinstance(constraint, types.StartDateConstraint):
            changes.add(datetime.combine(constraint.start_date, time(), UTC))
        elif constraint:
            changes |= {datetime.combine(released, end) for end in (constraint.start_time, constraint.end_time)}
    before = {change - timedelta(seconds=1) for change in changes}
    return [datetime.combine(released, time(12), UTC), *sorted(changes | before)]


def usages() -> list[dict[str, int]]:
    every_unit = {
        "input_tokens": 90_000, "output_tokens": 7_000, "cache_read_tokens": 40_000, "cache_write_tokens": 9_000,
        "output_reasoning_tokens": 3_000, "input_audio_tokens": 8_000, "cache_audio_read_tokens": 1_100,
        "output_audio_tokens": 500, "input_image_tokens": 6_000, "cache_image_read_tokens": 700,
        "output_image_tokens": 300,
    }  # fmt: skip
    sizes = (1, 1_200, 128_000, 128_001, 200_000, 200_001, 272_001, 3_000_000)
    return [
        *({"input_tokens": size, "output_tokens": size // 7} for size in sizes),
        {"input_tokens": 300_000, "output_tokens": 900, "cache_read_tokens": 250_000, "cache_write_tokens": 20_000},
        every_unit,
    ]


def answers(provider: str | None, name: str, at: datetime, service: str | None) -> list[float | None] | None:
    """Returns the cost of each usage, or None for one that the package refuses."""
    context = {"service_tier": service} if service else None
    costs: list[float | None] = []
    for usage in usages():
        try:
            result = calc_price(
                Usage(**usage), name, provider_id=provider, genai_request_timestamp=at, price_context=context
            )
        except LookupError:
            return None
        except ValueError:
            costs.append(None)
            continue
        if not is_priced_by_tokens(result.model):
            return []
        costs.append(float(result.total_price))
    return costs


def oracle(released: date) -> Iterator[str]:
    yield compact(usages()) + "\n"
    for provider in providers:
        resellers = [other.id for other in providers if provider.id in (other.fallback_model_providers or [])]
        for model in provider.models:
            names = list(dict.fromkeys([model.id, *examples(model.match)]))
            services = [None, *dict.fromkeys(variant.when["service_tier"] for variant in service_tiers(model))]
            times = moments(model, released)
            sellers: list[str | None] = [provider.id, *resellers, None]
            cases = [
                *product(sellers, names, times[:1], services[:1]),
                *product([provider.id, *resellers], names[:2], times, services),
            ]
            for seller, name, at, service in dict.fromkeys(cases):
                costs = answers(seller, name, at, service)
                if costs is not None:
                    case = {"provider": seller, "model": name, "at": int(at.timestamp()), "service": service}
                    yield compact(case | {"usd": costs}) + "\n"


def main() -> None:
    released = date.fromisoformat(sys.argv[1])
    (HERE / "table.tsv").write_text("".join(table(released)))
    (HERE / "table.LICENSE").write_text(distribution("genai-prices").read_text("licenses/LICENSE") or "")
    (HERE / "testdata/oracle.jsonl.gz").write_bytes(gzip.compress("".join(oracle(released)).encode(), mtime=0))


if __name__ == "__main__":
    main()
