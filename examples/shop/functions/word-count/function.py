from __future__ import annotations

from collections import Counter


def handler(event: dict[str, str] | None, context: object) -> dict[str, object]:
    text = (event or {}).get("text", "send me some text and I will count the words in the text")
    words = text.lower().split()
    print(f"counted {len(words)} words")
    return {"words": len(words), "most_common": dict(Counter(words).most_common(3))}
