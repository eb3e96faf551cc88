import base64
import json

import openai
import pytest
from huggingface_hub import InferenceClient
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from grouptalk.bundles import SHIPPED_VERSIONS
from tests.support.albums import save_chart
from tests.support.photoprism import labels_schema, photoprism_request
from tests.support.wire import data_url, refusal


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def two_best(server, photo) -> list[str]:
    return [
        caption["text"] for caption in server.client.post("/caption?n=2", content=photo).json()["captions"]
    ]


def asking_about(url: str) -> list[dict]:
    image = {"type": "image_url", "image_url": {"url": url, "detail": "low"}}
    return [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, image]}]


def test_an_openai_app_works_with_only_its_address_changed(client, photos, plain_answer):
    messages = [
        {"role": "system", "content": "Answer in French."},
        *asking_about(data_url(photos[1])),
        {"role": "assistant", "content": None},
        *asking_about(data_url(photos[0])),
    ]
    completion = client.chat.completions.create(
        model="gpt-4o", messages=messages, temperature=0.7, max_tokens=3, seed=1, user="someone"
    )
    [choice] = completion.choices
    assert choice.message.content == plain_answer["captions"][0]["text"]
    assert (completion.model, choice.finish_reason) == ("fast", "stop")
    openai.types.chat.ChatCompletion.model_validate(completion.to_dict())


@pytest.mark.parametrize("name", ["gpt-4.1-mini-2025-04-14", "o4-mini", "chatgpt-4o-latest"])
def test_a_name_of_openais_stands_for_the_default_model(client, photo, name):
    assert client.chat.completions.create(model=name, messages=asking_about(data_url(photo))).model == "fast"


@pytest.mark.parametrize(
    "name", ["fats", "Fast", "fast:99", "birds:1", "gpt-birds", "o1-birds", "gpt-4o:2", "a/b"]
)
def test_any_other_unknown_model_is_not_found(client, server, photo, name):
    with pytest.raises(openai.NotFoundError) as caught:
        client.chat.completions.create(model=name, messages=asking_about(data_url(photo)))
    assert caught.value.code == "model_not_found"
    answer = server.client.post("/huggingface", params={"model": name}, content=photo)
    assert refusal(answer) == (404, "model_not_found")


def test_n_gives_different_choices(client, photo, two_best):
    completion = client.chat.completions.create(model="fast", messages=asking_about(data_url(photo)), n=2)
    assert [choice.message.content for choice in completion.choices] == two_best
    assert len(set(two_best)) == 2


def test_a_stream_adds_up_to_the_same_choices(client, photo, two_best):
    with client.chat.completions.stream(
        model="fast", messages=asking_about(data_url(photo)), n=2, stream_options={"include_usage": True}
    ) as stream:
        completion = stream.get_final_completion()
    assert [choice.message.content for choice in completion.choices] == two_best
    assert completion.usage.completion_tokens == len(" ".join(two_best).split())


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        ([{"role": "user", "content": "Hello"}], "missing_image"),
        (asking_about("https://photos.invalid/a.jpg"), "url_not_fetched"),
        (asking_about("data:image/png;base64,"), "unreadable_image"),
    ],
)
def test_the_openai_client_sees_the_errors_code(client, messages, code):
    with pytest.raises(openai.APIStatusError) as caught:
        client.chat.completions.create(model="fast", messages=messages, stream=True)
    assert caught.value.code == code


def test_the_openai_client_lists_the_models(client):
    assert [model.id for model in client.models.list()][: len(SHIPPED_VERSIONS)] == list(SHIPPED_VERSIONS)


def test_the_openai_client_looks_up_a_model(client):
    assert [client.models.retrieve(name).id for name in ("general", "gpt-4o")] == ["general", "fast"]
    for name in ("fats", "fast:99", "a/b"):
        with pytest.raises(openai.NotFoundError) as caught:
            client.models.retrieve(name)
        assert caught.value.code == "model_not_found"


def input_of(image: bytes) -> list[dict]:
    parts = [
        {"type": "input_text", "text": "What is this?"},
        {"type": "input_image", "image_url": data_url(image)},
    ]
    return [{"role": "user", "content": parts}]


def test_a_response_is_the_last_images_caption(client, photos, plain_answer):
    earlier = client.responses.create(model="fast", input=input_of(photos[1]))
    response = client.responses.create(
        model="gpt-5-mini", input=[*input_of(photos[1]), *earlier.output, *input_of(photos[0])]
    )
    assert (response.model, response.output_text) == ("fast", plain_answer["captions"][0]["text"])
    Response.model_validate(response.to_dict())


def test_a_streamed_response_adds_up_to_the_same_text(client, photo, plain_answer):
    events = list(client.responses.create(model="fast", input=input_of(photo), stream=True))
    with client.responses.stream(model="fast", input=input_of(photo)) as stream:
        final = stream.get_final_response()
    deltas = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert deltas == final.output_text == plain_answer["captions"][0]["text"]
    TypeAdapter(list[ResponseStreamEvent]).validate_python([event.to_dict() for event in events])


def test_a_response_needs_an_image(client):
    with pytest.raises(openai.UnprocessableEntityError, match="input_image") as caught:
        client.responses.create(model="fast", input="Hello", stream=True)
    assert caught.value.code == "missing_image"


class ScoredText(BaseModel):
    text: str
    confidence: float


class Described(BaseModel):
    alt_text: str
    caption: ScoredText


def test_a_json_format_is_honoured_on_both_routes(client, photo, plain_answer):
    best, messages = plain_answer["captions"][0], asking_about(data_url(photo))
    expected = Described(alt_text=best["text"], caption=best)
    chat = client.chat.completions.parse(model="fast", messages=messages, response_format=Described)
    response = client.responses.parse(model="fast", input=input_of(photo), text_format=Described)
    assert chat.choices[0].message.parsed == response.output_parsed == expected
    free = client.chat.completions.create(
        model="fast", messages=messages, response_format={"type": "json_object"}
    )
    assert json.loads(free.choices[0].message.content) == {"caption": best["text"]}


def requiring(name: str, field: object) -> dict:
    return {"type": "object", "properties": {name: field}, "required": [name]}


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        (requiring("price", {"type": "number"}), "requires 'price'"),
        (requiring("caption", {"type": "string", "enum": ["cat", "dog"]}), "the rule enum"),
        (requiring("confidence", {"type": "number", "minimum": 1}), "the rule minimum"),
        (requiring("caption", {"type": "integer"}), "the type string"),
        (requiring("caption", {"$ref": "#"}), "has no schema"),
        ({"type": "object"}, "needs one of the fields"),
        (None, "needs its schema"),
        (labels_schema(nsfw=True), "requires 'nsfw'"),
        (labels_schema(), "Use the model accurate"),
    ],
)
def test_a_schema_that_cannot_be_filled_is_refused_with_the_reason(server, photo, schema, reason):
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    for path, body in (
        ("/v1/chat/completions", {"messages": asking_about(data_url(photo)), "response_format": wanted}),
        ("/v1/responses", {"input": input_of(photo), "text": {"format": wanted | {"schema": schema}}}),
    ):
        answer = server.client.post(path, json=body)
        assert refusal(answer) == (422, "invalid_options")
        assert reason in answer.json()["error"]["message"]


def test_photoprism_gets_a_caption(server, photo, plain_answer):
    [message] = server.client.post("/v1/responses", json=photoprism_request(photo)).json()["output"]
    assert message["content"][0]["text"] == plain_answer["captions"][0]["text"]


def test_the_hugging_face_client_gets_a_caption(locked_server, photo, plain_answer, tmp_path):
    client = InferenceClient(f"{locked_server.url}/huggingface", token="first-key")
    (path := tmp_path / "cat.jpg").write_bytes(photo)
    for image in (photo, path):
        assert client.image_to_text(image).generated_text == plain_answer["captions"][0]["text"]


def test_hugging_face_parameters_are_passed_over(server, photo, plain_answer):
    body = {
        "inputs": base64.b64encode(photo).decode(),
        "parameters": {"max_new_tokens": 2, "prompt": "a photo of"},
        "options": {"wait_for_model": True},
    }
    response = server.client.post("/huggingface?min_confidence=1", json=body)
    assert response.json() == [{"generated_text": plain_answer["captions"][0]["text"]}]


def test_a_picture_that_the_model_cannot_describe_is_said_to_be_so(server, client, tmp_path):
    chart = save_chart(tmp_path / "chart.png").read_bytes()
    completion = client.chat.completions.create(model="fast", messages=asking_about(data_url(chart)), n=2)
    assert [choice.message.content for choice in completion.choices] == [
        "This picture could not be described."
    ]
    answer = server.client.post("/huggingface?model=fast", content=chart).json()
    assert answer == [{"generated_text": "This picture could not be described."}]
