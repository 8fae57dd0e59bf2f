"""A result in a few lines, for a console or a notebook."""

import html
from collections.abc import Mapping, Sequence


def as_text(title: str, sentences: Sequence[str], lists: Mapping[str, Sequence[str]]) -> str:
    named = [f"{heading}: {', '.join(names)}" for heading, names in lists.items() if names]
    return "\n".join([f"<Result: {title}>", *sentences, *named])


def as_html(title: str, sentences: Sequence[str], lists: Mapping[str, Sequence[str]]) -> str:
    parts = [f"<p><strong>{html.escape(title)}</strong></p>", *(f"<p>{html.escape(text)}</p>" for text in sentences)]
    for heading, names in lists.items():
        if names:
            parts.append(f"<p>{heading}: {', '.join(f'<code>{html.escape(name)}</code>' for name in names)}</p>")
    # These classes keep MathJax from reading a user's dollar signs as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
