import httpx
import pytest
from langchain_openai import ChatOpenAI

from console.demo.agents.support import CLASSIFY_PROMPT, parse_classification
from console.demo.stand_in import start_stand_in
from console.tools.core import give_up


@pytest.fixture(scope="module")
def url():
    return start_stand_in()


@pytest.fixture(scope="module")
def chat(url):
    return ChatOpenAI(base_url=url, api_key="none", stream_usage=True)


@pytest.mark.parametrize(
    ("request_text", "intent"),
    [
        ("Refund order 1002, it arrived broken", "refund"),
        ("I WANT MY MONEY BACK", "refund"),
        ("Where is my refund for #1002?", "lookup"),
        ("1002", "lookup"),
        ("Add a note to order 1003: may cancel later", "note"),
        ("Cancel order 1003 and refund me", "cancel"),
        ("Let me talk to a person", "hand_over"),
        ("订单1002到货时坏了，我要退款", "refund"),
        ("请取消订单１００３", "cancel"),
        ("转人工", "hand_over"),
        ("What is your refund policy?", "product"),
        ("Are the noise-cancelling headphones waterproof?", "product"),
        ("Good morning", "other"),
        ("", "other"),
    ],
)
def test_it_sorts_requests(chat, request_text, intent):
    assert chat.invoke([("system", CLASSIFY_PROMPT), ("user", request_text)]).text.split()[0] == intent


@pytest.mark.parametrize(
    ("reply", "intent"),
    [
        ("**Refund**.", "refund"),
        ("Intent: hand-over", "hand_over"),
        ("Look up", "lookup"),
        ("Cancellation", "cancel"),
        ("<think>Is it a refund? No.</think>\nnote", "note"),
        ("意图是refund", "refund"),
        ("I am not sure.", "other"),
    ],
)
def test_the_agent_reads_an_intent_however_a_model_dresses_it(reply, intent):
    assert parse_classification(reply).intent == intent


@pytest.mark.parametrize(
    ("reply", "confidence", "new_topic"),
    [
        ("refund 0.9 same", 0.9, False),
        ("1. Refund, .4, NEW", 0.4, True),
        ("refund (order 1002), confidence: 85%, new", 0.85, True),
        ("refund", 1, False),
        ("I am not sure.", 0, False),
    ],
)
def test_the_agent_reads_a_confidence_and_a_change_of_topic(reply, confidence, new_topic):
    assert parse_classification(reply)[1:] == (confidence, new_topic)


def test_it_streams_the_same_words_and_usage_and_says_what_it_is_to_other_agents(chat):
    whole = chat.invoke("Write a poem")
    first, *rest = chat.stream("Write a poem")
    streamed = sum(rest, first)
    assert "rule-based stand-in" in whole.text
    assert len(rest) > 10
    assert (streamed.text, streamed.usage_metadata) == (whole.text, whole.usage_metadata)
    assert whole.usage_metadata["input_tokens"] == 3


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("chat/completions", b"{bad", 400),
        ("chat/completions", b"{}", 400),
        ("embeddings", b"{}", 400),
        ("responses", b"{}", 404),
    ],
)
def test_a_bad_request_gets_an_error_in_the_provider_format(url, path, body, status):
    response = httpx.post(f"{url}/{path}", content=body, trust_env=False)
    assert response.status_code == status
    assert response.json()["error"]["message"]


def test_it_gives_up_honestly_where_an_answer_would_be_checked(chat):
    prompt = [("system", "## Sections of the answer\nSummary"), ("user", "Report")]
    [called] = chat.bind_tools([give_up]).invoke(prompt).tool_calls
    assert called["name"] == "give_up"
    assert "stand-in, not a model" in called["args"]["reason"]
