"""The stand-in's rules for the support agent, in English and Chinese."""

import json
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from console.demo.agents.support import ASSIST_PROMPT, CLASSIFY_PROMPT
from console.demo.stand_in import products
from console.demo.stand_in.chat import Reply, Request

_KEYWORDS = {
    "lookup": r"\b(where|status|track)|查询|查一下|在哪|到哪|状态|物流",
    "note": r"\bnotes?\b|备注|留言",
    "refund": r"\b(refund|money back|reimburse)|退款|退钱|退货|退还",
    "cancel": r"(?<!noise.)\bcancel|取消",
    "hand_over": r"\b(human|person|someone|manager|lawyer|complain)|人工|真人|投诉|律师",
}
_NEGATED = re.compile(
    r"\b(do not|don.t|never) (refund|cancel)\b|(不要|别|不用)(退款|退钱|退货|取消)", re.IGNORECASE
)
_POLICY_QUESTION = re.compile(r"\bpolicy|\bhow long (does|do) (a )?refund|政策", re.IGNORECASE)
_UNSURE = re.compile(r"\b(not sure|don.t know|no idea)\b|不确定|不知道", re.IGNORECASE)
_REFERS_BACK = re.compile(r"\b(it|its|that|this|them|the order)\b|它|这个|那个|该订单|这单", re.IGNORECASE)
_NUMBER = r"(\d{1,9}(?:,\d{3})*(?:\.\d+)?)"
_AMOUNT = re.compile(
    rf"[$¥] ?{_NUMBER}|{_NUMBER} ?(?:dollars?|usd|美元|元|块)"
    rf"|(?:refund(?: me| of)?|退款) ?{_NUMBER}(?= (?:of|for|on|from) order)",
    re.IGNORECASE,
)
_NAMED_ORDER = re.compile(r"(?:order(?: number| no\.?)?|订单号?|#)[ :#]*(\d{1,18})", re.IGNORECASE)
_BARE_ORDER = re.compile(r"\d{4,18}")
_CHINESE = re.compile("[\u4e00-\u9fff]")

_TOOLS = {"note": "add_note", "refund": "refund", "cancel": "cancel_order"}
_STATUS_IN_CHINESE = {"paid": "已付款", "shipped": "已发货", "delivered": "已送达", "cancelled": "已取消"}
# How the sentences "which" and "unknown" end. A number that answers them continues the previous request.
_ASKS_FOR_A_NUMBER = ("its number.", "the number.", "订单号。")
_SENTENCES = {
    "help": (
        "I can look up an order, add a note to it, refund it or cancel it, and answer questions on our "
        "products. What would you like me to do?",
        "我可以查询订单、添加备注、退款、取消订单，或解答商品问题。请问需要什么帮助？",
    ),
    "which": ("Which order is this about? Please give me its number.", "请问是哪个订单？请告诉我订单号。"),
    "unknown": (
        "I could not find order {order_id}. Please check the number.",
        "没有找到订单 {order_id}，请核对订单号。",
    ),
    "lookup": (
        "Order {order_id} ({item}, ${total:.2f}) is {status}. ${refundable:.2f} of it can still be refunded.",
        "订单 {order_id}（{item}，${total:.2f}）{status}，可退金额为 ${refundable:.2f}。",
    ),
    "nothing_left": ("Order {order_id} has already been refunded in full.", "订单 {order_id} 已全额退款。"),
    "too_late": (
        "Order {order_id} is already {status}, so I cannot cancel it.",
        "订单 {order_id} {status}，无法取消。",
    ),
    "note": ("I have added this note to order {order_id}: {noted}", "已为订单 {order_id} 添加备注：{noted}"),
    "refund": (
        "I have refunded ${refunded:.2f} for order {order_id}. Sorry for the trouble.",
        "已为订单 {order_id} 退款 ${refunded:.2f}，给您带来不便，非常抱歉。",
    ),
    "cancel": (
        "I have cancelled order {order_id} and refunded ${refunded:.2f}.",
        "已取消订单 {order_id}，并退款 ${refunded:.2f}。",
    ),
    "rejected": (
        "A colleague declined this for order {order_id}, so nothing has changed. {why}",
        "同事没有批准对订单 {order_id} 的这项操作，订单没有任何变化。{why}",
    ),
    "not_done": (
        "I did not complete that for order {order_id}. The answer I got was: {why}",
        "我没有完成对订单 {order_id} 的操作。收到的答复是：{why}",
    ),
}


@dataclass(frozen=True)
class _CustomerQuery:
    """What the customer wants, parsed from all their messages."""

    intent: str
    text: str
    order_id: int | None
    chinese: bool

    def say(self, sentence: str, **facts: Any) -> Reply:
        if self.chinese and "status" in facts:
            facts["status"] = _STATUS_IN_CHINESE.get(facts["status"], facts["status"])
        return Reply(_SENTENCES[sentence][self.chinese].format(**{"order_id": self.order_id} | facts).strip())


def answer(request: Request) -> Reply | None:
    system = request.system
    if system == CLASSIFY_PROMPT:
        return _classify(request)
    query = _parse_query(request, ["lookup", *_TOOLS])
    # A defined agent may have the shop's tools too, from its MCP server.
    has_shop = request.offers("lookup_order") and request.offers("search_knowledge")
    if system.startswith(ASSIST_PROMPT) or (has_shop and query.intent != "other"):
        return _assist(request, query)
    return None


def _classify(request: Request) -> Reply:
    query, latest = _parse_query(request, list(_KEYWORDS)), (request.texts("user") or [""])[-1]
    answers_a_question = query.text != latest
    refers_back = _REFERS_BACK.search(latest) and not _order_in(latest) and not products.products_in(latest)
    confidence = 0.3 if _UNSURE.search(latest) else 0.9
    return Reply(f"{query.intent} {confidence} {'same' if answers_a_question or refers_back else 'new'}")


def _parse_query(request: Request, intents: list[str]) -> _CustomerQuery:
    user_texts = request.texts("user") or [""]
    text = user_texts[-1]
    intent = _intent(text, intents)
    if not _order_in(text) and (
        _POLICY_QUESTION.search(text) or (not intent and products.is_product_question(text))
    ):
        intent = "product"
    if not intent and _order_in(text):
        if "".join(request.texts("assistant")).endswith(_ASKS_FOR_A_NUMBER):
            text = next((earlier for earlier in reversed(user_texts) if _intent(earlier, intents)), text)
        intent = _intent(text, intents) or "lookup"
    order_id = next(filter(None, map(_order_in, reversed(user_texts))), None)
    return _CustomerQuery(intent or "other", text, order_id, chinese=bool(_CHINESE.search(text)))


def _intent(text: str, intents: list[str]) -> str | None:
    """The first keyword wins: "Add a note: may cancel" is a note."""
    text = _NEGATED.sub("", text)
    hits = [
        (hit.start(), intent) for intent in intents if (hit := re.search(_KEYWORDS[intent], text.lower()))
    ]
    return min(hits)[1] if hits else None


def _order_in(text: str) -> int | None:
    text = unicodedata.normalize("NFKC", text)
    if named := _NAMED_ORDER.search(text):
        return int(named[1])
    bare = _BARE_ORDER.search(_AMOUNT.sub("", text))
    return int(bare[0]) if bare else None


def _amount_in(text: str) -> float | None:
    found = _AMOUNT.search(unicodedata.normalize("NFKC", text))
    return float(next(filter(None, found.groups())).replace(",", "")) if found else None


def _assist(request: Request, query: _CustomerQuery) -> Reply:
    if query.intent == "other":
        return query.say("help")
    if query.intent == "product":
        return products.answer(request, chinese=query.chinese)
    if query.order_id is None:
        return query.say("which")
    results = request.results()
    if "lookup_order" not in results:
        return Reply(tool="lookup_order", args={"order_id": query.order_id})
    if not (order := _parse_result(results["lookup_order"], "item", "status", "total", "refundable")):
        missing = "There is no order" in results["lookup_order"]
        return query.say("unknown") if missing else query.say("not_done", why=results["lookup_order"])
    tool = _TOOLS.get(query.intent, "")
    if not request.offers(tool):
        return query.say("lookup", **order)
    if tool not in results:
        return _propose_action(query, tool, order)
    if results[tool].startswith("A person rejected"):
        return query.say("rejected", why=results[tool].partition("Reason: ")[2])
    # From the result, not from the call: a person may have changed the arguments.
    done = _parse_result(results[tool], "noted" if query.intent == "note" else "refunded")
    return query.say(query.intent, **done) if done else query.say("not_done", why=results[tool])


def _propose_action(query: _CustomerQuery, tool: str, order: dict[str, Any]) -> Reply:
    # What follows the first comma or colon is the reason or the note.
    detail = re.split(r"[,:]\s|[，：]", query.text, maxsplit=1)[-1].strip() or query.text
    args: dict[str, Any] = {"order_id": query.order_id}
    if query.intent == "note":
        return Reply(tool=tool, args=args | {"text": detail})
    if query.intent == "cancel" and order["status"] != "paid":
        return query.say("too_late", **order)
    if query.intent == "refund":
        if not order["refundable"]:
            return query.say("nothing_left")
        args["amount"] = min(_amount_in(query.text) or order["refundable"], order["refundable"])
    return Reply(tool=tool, args=args | {"reason": detail})


def _parse_result(text: str, *keys: str) -> dict[str, Any] | None:
    """Parse the shop's JSON at the end of the text. Return None for an error or a person's own answer."""
    with suppress(ValueError):
        result = json.loads(text[text.rindex('{"order_id"') :])
        if all(key in result for key in keys):
            return result
    return None
