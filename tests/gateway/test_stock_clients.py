import base64

import openai
import pytest
from huggingface_hub import InferenceClient

from grouptalk.bundles import SHIPPED_VERSIONS
from tests.support.albums import save_chart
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
