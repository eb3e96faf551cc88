import io
import resource
import shutil
import sys

import psutil
import pytest
from PIL import Image

from grouptalk.settings import Settings
from grouptalk_store import Store
from tests.support.dataset_files import tarred
from tests.support.retraining import a_photo, is_gone, photos, sidecar_files, submit, upload, zipped
from tests.support.server import running_server, wait_for

WAIT = {"wait": 100}


def summary(dataset):
    return dataset["status"], dataset["images"], sorted(problem["code"] for problem in dataset["problems"])


@pytest.mark.parametrize(
    "body",
    [
        lambda files: {"files": {"file": ("птицы.bin", zipped(files))}},
        lambda files: {"content": tarred(files, "gz"), "headers": {"Content-Type": "application/json"}},
        lambda files: {"files": [("file", file) for file in files.items()]},
        lambda files: {"content": zipped({"00000.tar": tarred(files)})},
    ],
    ids=["zip in a form", "mislabelled raw tar", "loose files", "zip of shards"],
)
def test_every_form_of_upload_is_read(client, body):
    response = client.post("/datasets", params=WAIT, **body(sidecar_files(3)))
    assert response.status_code == 201
    assert summary(response.json()) == ("ready", 3, [])
    assert client.get(f"/datasets/{response.json()['id']}").json() == response.json()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.cap", b"a bird on a branch"),
        ("captions.token", b"a.jpg#0\ta bird on a branch"),
        ("captions.ndjson", b'{"image": "a.jpg", "caption": "a bird on a branch"}'),
    ],
)
def test_a_caption_file_that_is_read_in_an_archive_may_also_come_loose(client, name, content):
    files = [("file", ("a.jpg", a_photo())), ("file", (name, content))]
    response = client.post("/datasets", params=WAIT, files=files)
    assert response.status_code == 201, response.text
    assert (response.json()["images"], response.json()["captions"]) == (1, 1)


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"content": b""}, 400),
        ({"content": b"<html>Not found</html>"}, 415),
        ({"content": zipped({"a.txt": b"a" * 500})[:300]}, 422),
        ({"content": b'{"folder": '}, 400),
        ({"json": {"path": "birds"}}, 422),
        ({"files": {"file": ("a.jpg", b"\xff\xd8")}}, 415),
        ({"files": {"archive": ("a.zip", b"PK")}}, 422),
        ({"files": [("file", ("../a.txt", b"a")), ("file", ("b.txt", b"b"))]}, 422),
        ({"files": {"file": zipped({}), "caption_column": (None, "běží".encode("cp1250"))}}, 400),
        ({"files": {"file": zipped({}), "caption_column": (None, "a" * 5000)}}, 413),
        ({"content": b"--x\r\n", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 400),
        ({"content": b"PK", "headers": {"Content-Type": "multipart/form-data"}}, 400),
    ],
)
def test_a_bad_upload_is_refused_and_leaves_nothing(gateway, request_, status):
    before = gateway.client.get("/datasets").json()
    response = gateway.client.post("/datasets", **request_)
    assert response.status_code == status, response.text
    assert gateway.client.get("/datasets").json() == before
    assert list(gateway.home.glob("tmp/*")) == []


def test_skipped_entries_and_rows_are_listed_with_their_place(client):
    table = b"image,caption\na.jpg,A cat.\ngone.jpg,A dog.\n"
    dataset = upload(client, {"a.jpg": a_photo(), "captions.csv": table, "../escape.txt": b"x"})
    listed = [(problem["code"], problem["file"], problem["line"]) for problem in dataset["problems"]]
    assert listed == [("outside_dataset", "../escape.txt", None), ("missing_image", "captions.csv", 3)]
    assert dataset["problem_count"] == 2


def test_skipped_entries_are_counted_in_full_over_all_parts(client):
    outside = {f"../{number}.txt": b"x" for number in range(250)}
    dataset = upload(client, outside | {"a.jpg": a_photo()})
    assert (dataset["status"], len(dataset["problems"]), dataset["problem_count"]) == ("invalid", 200, 250)
    dataset = upload(client, outside | {"a.txt": b"A cat."}, to=dataset["id"])
    assert (dataset["status"], len(dataset["problems"]), dataset["problem_count"]) == ("ready", 200, 500)


def test_a_dataset_goes_up_in_parts_and_a_fix_needs_no_enclosing_folder(client):
    dataset = upload(client, {"birds/a.jpg": a_photo(), "birds/b.jpg": b"broken"})
    assert (dataset["status"], dataset["error"]["code"]) == ("invalid", "no_captions")
    dataset = upload(client, {"a.txt": b"A cat.", "b.txt": b"A cat."}, to=dataset["id"])
    assert summary(dataset) == ("ready", 1, ["unreadable_image"])
    fixed = client.post(f"/datasets/{dataset['id']}/files", params=WAIT, files={"file": ("b.jpg", a_photo())})
    assert summary(fixed.json()) == ("ready", 2, [])


def test_parts_in_sibling_folders_do_not_replace_each_other(client):
    dataset = upload(client, sidecar_files(2, folder="monday/"))
    assert summary(upload(client, sidecar_files(2, folder="tuesday/"), to=dataset["id"])) == ("ready", 4, [])


def test_the_caption_column_can_be_chosen_without_uploading_again(client):
    dataset = upload(client, {"a.jpg": a_photo(), "shop.csv": b"image,title,description\na.jpg,Cat,A cat.\n"})
    assert dataset["status"] == "invalid"
    assert "title" in dataset["error"]["message"]
    chosen = client.post(
        f"/datasets/{dataset['id']}/files", params={**WAIT, "caption_column": "title"}
    ).json()
    assert (chosen["status"], chosen["captions"], chosen["caption_column"]) == ("ready", 1, "title")


def test_a_dataset_is_named_after_its_archive_until_it_is_given_a_name(client):
    archive = {"file": ("C:\\Fotos\\птицы.tar.gz", tarred(sidecar_files(), "gz"))}
    dataset = client.post("/datasets", params=WAIT, files=archive).json()
    assert dataset["name"] == "птицы"
    more = {"file": ("more.zip", zipped({"README": b""}))}
    path, at_once = f"/datasets/{dataset['id']}/files", {"wait": 0}
    assert client.post(path, params=at_once, files=more).json()["name"] == "птицы"
    assert client.post(path, params=at_once, json={"name": "Birds"}).json()["name"] == "Birds"
    job = submit(client, dataset["id"], "birds")
    assert client.post(f"/jobs/{job}/cancel").json()["dataset_name"] == "Birds"
    client.delete(f"/datasets/{dataset['id']}").raise_for_status()
    assert client.get(f"/jobs/{job}").json()["dataset_name"] is None


def test_a_thumbnail_shows_a_picture_that_decodes_in_its_own_proportions(client):
    dataset = upload(client, {"a.jpg": b"broken"}, wait=0)["id"]
    assert client.get(f"/datasets/{dataset}/thumbnail").json()["error"]["code"] == "no_thumbnail"
    tiff = io.BytesIO()
    Image.new("RGB", (800, 400), "red").save(tiff, "TIFF", compression="tiff_lzw")
    upload(client, {"b.tif": tiff.getvalue()}, to=dataset, wait=0)
    picture = Image.open(io.BytesIO(client.get(f"/datasets/{dataset}/thumbnail").content))
    assert (picture.format, picture.size) == ("JPEG", (224, 112))
    assert picture.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=3)


def test_a_folder_is_copied_without_following_its_links(client, import_dir, tmp_path):
    folder = import_dir / "birds"
    folder.mkdir()
    for name, content in sidecar_files(2).items():
        (folder / name).write_bytes(content)
    (folder / "elsewhere").symlink_to(tmp_path)
    dataset = client.post("/datasets", params={"wait": 0}, json={"folder": "birds"}).json()
    shutil.rmtree(folder)
    assert dataset["status"] == "checking"
    assert summary(upload(client, {"README": b""}, to=dataset["id"])) == ("ready", 2, ["outside_dataset"])


def test_a_folder_outside_the_import_folder_is_refused(client, import_dir, tmp_path):
    (import_dir / "link").symlink_to(tmp_path)
    for name in ["..", str(tmp_path), "link", "missing", "a\0b", "a" * 5000]:
        response = client.post("/datasets", json={"folder": name})
        assert (response.status_code, response.json()["error"]["code"]) == (422, "folder_not_found")


def test_a_dataset_is_deleted_with_its_files_once_no_job_needs_it(gateway):
    client = gateway.client
    dataset = upload(client, sidecar_files())["id"]
    job = submit(client, dataset, "birds")
    assert client.delete(f"/datasets/{dataset}").status_code == 409
    client.post(f"/jobs/{job}/cancel")
    assert client.delete(f"/datasets/{dataset}").status_code == 204
    assert client.get(f"/datasets/{dataset}").status_code == 404
    assert client.post(f"/datasets/{dataset}/files", content=zipped({"a.txt": b"a"})).status_code == 404
    assert not (gateway.home / "datasets" / dataset).exists()
    assert client.get(f"/jobs/{job}").json()["status"] == "cancelled"


def test_an_upload_is_refused_past_the_size_limit_and_on_a_full_disk():
    archive = zipped(sidecar_files(1) | {"README": bytes(5_000_000)})
    with running_server(ready=False, default_model="fast", max_archive_bytes=len(archive)) as server:
        client = server.client
        assert client.post("/datasets", params={"wait": 0}, content=archive).status_code == 201
        assert client.post("/datasets", content=iter([archive, b"\0"])).status_code == 413
        if sys.platform == "linux":  # only it can limit a running process
            psutil.Process(server.process.pid).rlimit(resource.RLIMIT_FSIZE, (4_000_000, 4_000_000))
            refusal = client.post("/datasets", content=archive)
            assert (refusal.status_code, refusal.json()["error"]["code"]) == (503, "out_of_space")
        assert len(client.get("/datasets").json()["items"]) == 1


def test_a_check_that_a_killed_gateway_began_is_finished_by_the_next(tmp_path):
    settings = {"ready": False, "default_model": "fast", "job_lease_seconds": 3}
    with running_server(tmp_path, **settings) as first:
        refusal = first.client.post("/datasets", json={"folder": "."}).json()
        assert refusal["error"]["code"] == "import_disabled"
        dataset = upload(first.client, sidecar_files(), wait=0)["id"]
        [check] = wait_for(psutil.Process(first.process.pid).children, "the check")
        first.process.kill()
    wait_for(lambda: is_gone(check), "the check's end")
    assert Store(Settings(home=tmp_path)).datasets.get(dataset).status == "checking"
    with running_server(tmp_path, **settings) as second:
        wait_for(lambda: second.client.get(f"/datasets/{dataset}").json()["status"] == "ready", "the check")


def test_two_single_files_of_one_name_do_not_replace_each_other(client):
    files = [("file", ("1.txt", b"A cat.")), ("file", ("1.txt", b"A dog."))]
    response = client.post("/datasets", files=files)
    assert response.status_code == 422
    assert "Two files are called '1.txt'" in response.json()["error"]["message"]


def test_folders_are_names_with_subjects_and_need_a_base_that_can_tell_them_apart(client):
    files = {f"{name.replace('-', '/')}.jpg": jpeg for name, (jpeg, _) in list(photos().items())[:8]}
    dataset = upload(client, files, subjects=True, wait=0)
    dataset = upload(client, {"coffee/more.jpg": photos()["rocket-0"][0]}, to=dataset["id"], wait=600)

    assert (dataset["status"], dataset["subjects"], dataset["cannot_train"]) == ("ready", True, None)
    assert dataset["names"] == {"chelsea": 4, "coffee": 5}
    for base in ("fast", None):
        refused = client.post("/jobs", json={"dataset": dataset["id"], "name": "pets", "base_model": base})
        assert (refused.status_code, refused.json()["error"]["code"]) == (422, "invalid_options")
        assert "accurate or general" in refused.json()["error"]["message"]
