"""The stand-in's rules for product questions: it quotes the sentence that shares most words with the question."""

import json
import re

from console.demo.stand_in.chat import Reply, Request

_PRODUCTS = {"lamp", "teapot", "keyboard", "blanket", "grinder", "headphone"}
_SUBJECTS = {"return", "shipping", "delivery", "warranty", "battery", "dishwasher", "waterproof", "wash"}
_STOP_WORDS = re.compile(
    r"\b(an?|and|any|are|can|comes?|do|does|for|has|have|how|i|in|is|it|its|long|many|much|my|of|on|s|the|they"
    r"|this|to|what|which|with|you|your)\b"
)
_CHINESE_TO_ENGLISH = {
    "台灯": "lamp",
    "茶壶": "teapot",
    "键盘": "keyboard",
    "毯": "blanket",
    "磨豆机": "grinder",
    "耳机": "headphones",
    "退货": "return",
    "退款": "refund",
    "运费": "delivery",
    "保修": "warranty",
    "电池": "battery",
    "续航": "battery",
    "洗碗机": "dishwasher",
    "防水": "waterproof",
}


def _words(text: str) -> list[str]:
    english = " ".join(
        [text.lower(), *(word for chinese, word in _CHINESE_TO_ENGLISH.items() if chinese in text)]
    )
    return [re.sub("(?<!s)s$", "", word) for word in re.findall("[a-z]+", _STOP_WORDS.sub("", english))]


def products_in(text: str) -> set[str]:
    return _PRODUCTS.intersection(_words(text))


def is_product_question(text: str) -> bool:
    return bool((_PRODUCTS | _SUBJECTS).intersection(_words(text)))


def answer(request: Request, *, chinese: bool) -> Reply:
    user_texts, results = request.texts("user"), request.results()
    product = next(filter(None, map(products_in, reversed(user_texts))), set())
    question_words = set(_words(user_texts[-1])) - product
    if "search_knowledge" not in results:
        return Reply(
            tool="search_knowledge", args={"query": " ".join(sorted(product | question_words))[:300]}
        )
    try:
        articles = json.loads(results["search_knowledge"])
        quotes = [
            (len((question_words or product).intersection(_words(sentence))), sentence, article["title"])
            for article in articles
            if products_in(article["title"]) <= product
            for sentence in re.split(r"(?<=\.) ", article["text"])
        ]
    except (ValueError, TypeError, KeyError):  # An error, or a person's own words.
        quotes = []
    shared, sentence, title = max(quotes, key=lambda quote: quote[0], default=(0, "", ""))
    if shared:
        return Reply(f"知识库《{title}》写道：{sentence}" if chinese else f"{sentence} (From “{title}”)")
    if request.offers("hand_over") and "hand_over" not in results:
        return Reply(tool="hand_over", args={"reason": "The knowledge base does not answer this question."})
    return Reply("知识库里没有这个问题的答案。" if chinese else "Our knowledge base does not answer that.")
