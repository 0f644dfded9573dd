"""Folders and lists of images, as people really have them."""

import struct
import threading
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pycl_net as pn
from pycl_net.data import pictures
from pycl_net.data.loader import read_ahead

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, image=None, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(PIXELS) if image is None else image
    image.save(path, **{"format": "PNG"} | options)
    return path


def folder(*paths):
    for number, path in enumerate(paths):
        save(path, Image.new("RGB", (8, 6), (number, 9, 99)))


def names(data):
    return [data.classes[label] for label in data.y]


def read(path, **options):
    return pn.load_dataset(path, labels=False, **options).x[0].transpose(1, 2, 0)


def test_clutter_is_ignored_and_images_lie_at_any_depth():
    folder("p/cat/a.PNG", "p/cat/x/y/b.jpg", "p/cats/no extension", "p/cats/c.txt")
    folder("p/.git/a.png", "p/__MACOSX/cat/a.png", "p/cat/._a.png", "p/cover.png")
    for name in "p/README", "p/cat/Thumbs.db", "p/cat/BMW.txt":
        Path(name).write_text("BMW and P1 are no images")
    Path("p/empty").mkdir()
    Path("p/cat/loop").symlink_to(Path("p").resolve())
    data = pn.load_dataset("p")
    assert names(data) == ["cat", "cat", "cats", "cats"]
    assert data.inputs() == [
        "p/cat/a.PNG",
        "p/cat/x/y/b.jpg",
        "p/cats/c.txt",
        "p/cats/no extension",
    ]
    assert data.x[:, 0, 0, 0].tolist() == [0, 1, 3, 2]


def test_classes_are_in_natural_order_and_in_any_script():
    classes = "2", "10", "b2", "B10", "кот", "猫"
    folder(*(f"p/wrapper/{name}/a.png" for name in classes))
    assert pn.load_dataset("p").classes == classes


def test_a_parent_holds_the_sets_but_a_train_can_be_a_class():
    folder("p/Train/a/1.png", "p/Train/b/1.png", "p/valid/B/1.png", "p/test/a/1.png")
    train, validate, test = pn.load_splits("p")
    assert (len(train), validate.y.tolist(), test.y.tolist()) == (2, [1], [0])
    assert validate.classes == test.classes == ("a", "b")
    folder("v/train/1.png", "v/bus/1.png")
    assert pn.load_dataset("v").classes == ("bus", "train")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("training_set", "test_set"),
        ("TrainSet", "TestSet"),
        ("trainset", "testset"),
        ("train_set", "test1"),
        ("train_data/images", "test_data/images"),
    ],
)
def test_the_sets_may_have_longer_names(first, second):
    folder(*(f"p/{part}/{name}/1.png" for part in (first, second) for name in "ab"))
    train, _, test = pn.load_splits("p")
    assert train.classes == test.classes == ("a", "b")
    assert (train.inputs()[0], test.inputs()[0]) == (f"p/{first}/a/1.png", f"p/{second}/a/1.png")


def test_classes_may_have_a_sets_word_in_their_names():
    classes = "freight_train", "test_track", "train_track"
    folder(*(f"p/{name}/1.png" for name in classes))
    assert pn.load_dataset("p").classes == classes


def test_numbered_classes_may_have_numbered_folders():
    folder(*(f"p/{person}/{session}/1.png" for person in "123" for session in "12"))
    assert pn.load_dataset("p").classes == ("1", "2", "3")


def test_a_list_may_have_a_row_for_each_label():
    folder("a.png", "b.png")
    Path("list.csv").write_text("file,label\na.png,red\nb.png,red\na.png,big\n")
    data = pn.load_dataset("list.csv", task="multilabel")
    assert (data.inputs(), data.y.tolist()) == (["a.png", "b.png"], [[1, 1], [0, 1]])


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["cat", "dog", "holdout/cat", "holdout/Dog"], "holdout has folders named after"),
        (["train1/a", "test1/a", "train2/a", "test2/a"], "several sets to train on"),
    ],
)
def test_a_set_is_not_taken_for_a_class(paths, message):
    folder(*(f"p/{path}/1.png" for path in paths))
    with pytest.raises(pn.DataError, match=message):
        pn.load_dataset("p")


def test_a_class_may_be_spelled_in_several_ways_but_letters_stay_apart():
    folder("p/Cat/1.png", "p/cat /2.png", "p/a/1.png", "p/A/1.png", "p/A/1.boxes.jpg")
    assert sorted(names(pn.load_dataset("p", image_size="4x4"))) == ["A", "Cat", "Cat", "a"]


@pytest.mark.parametrize("test", ["test", "test/images"])
def test_a_test_folder_without_labels_is_left_alone(caplog, test):
    folder("p/train/a/1.png", "p/train/b/1.png", f"p/{test}/1.png")
    assert pn.load_splits("p").test is None
    assert "not be scored" in caplog.text


def test_sets_that_were_loaded_apart_are_matched_to_the_net(device):
    folder("t/a/1.png", "t/b/1.png", "t/c/1.png")
    save("v/c/1.png", Image.new("L", (20, 20), 7))
    train, validate = pn.load_dataset("t"), pn.load_dataset("v")
    net = pn.Net([pn.Input(*train.shape), pn.Dense(3)], device=device, seed=0)
    (record,) = pn.Trainer(net, pn.SGD(0)).fit(train, validate)
    own = net.predict(np.full((1, 3, 6, 8), 7))[0]
    np.testing.assert_allclose(net.predict("v/c/1.png")[0], own, atol=1e-6)
    assert record["validation_loss"] == pytest.approx(-np.log(own[2]), rel=1e-4)
    folder("v/d/2.png")
    with pytest.raises(pn.DataError, match=r"v/d/2\.png has the label 'd'.*a, b, c"):
        net.evaluate(pn.load_dataset("v"))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("P", "PNG"), ("P", "GIF"), ("RGBA", "PNG"), ("CMYK", "TIFF"), ("1", "BMP"), ("LA", "PNG")],
)
def test_every_mode_keeps_its_picture(mode, kind):
    image = Image.fromarray(PIXELS).convert(mode)
    expected = np.asarray(image.convert("RGB"))
    np.testing.assert_array_equal(
        np.broadcast_to(read(save("a", image, format=kind)), expected.shape), expected
    )


def test_sixteen_bits_keep_every_level():
    levels = np.arange(48, dtype=np.uint16).reshape(6, 8) * 85
    np.testing.assert_allclose(
        read(save("a.png", Image.fromarray(levels)))[..., 0] * 257, levels, 1e-6
    )


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_nothing_stays_visible(ink):
    pixels = np.full((6, 8, 4), ink, np.uint8)
    pixels[..., 3] = 255 * (PIXELS[..., 0] > 128)
    np.testing.assert_array_equal(
        read(save("a.png", Image.fromarray(pixels)))[..., 0] == ink, PIXELS[..., 0] > 128
    )


def test_one_colour_image_among_many_grey_ones_keeps_its_colour():
    for number in range(200):
        save(f"p/a/{number:03}.png", Image.new("L", (8, 6), number))
    assert pn.load_dataset("p").shape == (1, 6, 8)
    save("p/a/001.png")
    data = pn.load_dataset("p")
    np.testing.assert_array_equal(data.x[1], PIXELS.transpose(2, 0, 1))
    assert (data.x[7] == 7).all()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_rotation(kind):
    upright, exif = np.kron(PIXELS[:2, :3, :1], np.ones((16, 16, 3), np.uint8)), Image.Exif()
    exif[0x0112] = 6
    save("a", Image.fromarray(np.rot90(upright)), format=kind, exif=exif, quality=95)
    assert np.abs(read("a") - upright.astype(int)).mean() < 3


def test_a_rotated_tiff_without_compression():
    grey = PIXELS[:, :, 0]
    save("a", Image.fromarray(np.rot90(grey).copy()), format="TIFF", tiffinfo={0x0112: 6})
    np.testing.assert_array_equal(read("a")[:, :, 0], grey)


def test_rotation_in_xmp_alone():
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    save("a", Image.new("RGB", (16, 8)), format="JPEG", xmp=xmp)
    assert read("a").shape == (16, 8, 3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_damaged_metadata_does_not_make_an_image_broken(kind):
    save("a", Image.new("RGB", (16, 8), "white"), format=kind, exif=b"Exif\0\0not a TIFF header")
    assert (read("a") > 250).all()


def test_a_deep_tiff_whose_zero_is_white():
    save("a", Image.fromarray(np.zeros((4, 4), np.uint16)), format="TIFF", tiffinfo={262: 0})
    assert (read("a") == 255).all()


def test_a_large_flat_webp_is_not_taken_for_a_false_header():
    save("a", Image.new("RGB", (4200, 4000), "red"), format="WEBP", lossless=True, method=0)
    assert read("a", image_size=2)[0, 0].tolist() == [255, 0, 0]


def test_a_net_takes_the_paths_of_images_and_of_sets(device):
    folder("set/cat/a.png", "set/dog/b.png")
    data = pn.load_dataset("set")
    net = pn.Net([pn.Input(*data.shape), pn.Dense(2)], device=device, seed=0)
    net.adopt(data)
    np.testing.assert_array_equal(net.predict(data.inputs()), net.predict(data))
    assert net.evaluate("set") == net.evaluate(data)
    with pytest.raises(pn.DataError, match="transpose"):
        net.predict(data.x.transpose(0, 2, 3, 1))


def test_the_ways_to_resize():
    save(
        "a.png",
        Image.fromarray(np.repeat([0, 200, 200, 0], 20).astype(np.uint8)[None].repeat(20, 0)),
    )
    crop, pad, stretch = (
        read("a.png", image_size=8, resize=way)[..., 0] for way in ("crop", "pad", "stretch")
    )
    assert (crop == 200).all()
    assert stretch[:, [0, 3, 7]].tolist() == [[0, 200, 0]] * 8
    assert pad[:, 3].tolist() == [127] * 3 + [200] * 2 + [127] * 3


def test_large_photos_are_reduced_and_keep_their_shape():
    save("a.jpg", Image.new("RGB", (1600, 900), (200, 100, 50)), format="JPEG")
    pixels = read("a.jpg")
    assert pixels.shape == (96, 168, 3)
    assert np.abs(pixels - np.array([200, 100, 50])).max() <= 2


@pytest.mark.parametrize("memory", [0, 10])
def test_broken_images_are_all_listed_or_skipped(memory):
    folder("p/a/1.png", "p/a/2.png", "p/b/3.png", "p/b/4.png")
    Path("p/a/2.png").write_bytes(b"")
    cut = Path(save("p/b/3.png", format="JPEG"))
    cut.write_bytes(cut.read_bytes()[:-40])
    with pytest.raises(pn.DataError, match=r"(?s)2 of 4.*--skip-broken.*a/2\.png.*b/3\.png"):
        pn.load_dataset("p", memory=memory)
    data = pn.load_dataset("p", memory=memory, skip_broken=True)
    assert (names(data), data.x[:][:, 0, 0, 0].tolist()) == (["a", "b"], [0, 3])


@pytest.mark.parametrize(
    ("side", "message"), [(12_000, "more than the file"), (60_000, "the limit")]
)
def test_a_header_that_claims_too_much_is_refused(side, message):
    content = bytearray(Path(save("a.png")).read_bytes())
    content[16:24] = struct.pack(">2I", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path("a.png").write_bytes(content)
    with pytest.raises(pn.DataError, match=message):
        read("a.png")


def test_labels_are_whole_parts_of_names():
    Path("labels.txt").write_text("\ufeffcat\r\n\r\nhot dog\r\ndog \r\n")
    folder("cat/Cat.12.jpg", "cat/3_dog.png", "cat/hot_dog7.png")
    assert names(pn.load_dataset("cat", labels="labels.txt")) == ["dog", "cat", "hot dog"]
    for name, message in ("catalog.png", "none of"), ("cat-and-dog.png", "several of"):
        folder(f"x/{name}")
        Path("list.txt").write_text(f"cat/3_dog.png\nx/{name}\n")
        with pytest.raises(pn.DataError, match=f"{name} has {message}"):
            pn.load_dataset("list.txt", labels="labels.txt")


@pytest.mark.parametrize(
    "text",
    [
        "path,label\ni/a b.png,cat\ni/c.png,dog\n",
        "i/a b.png;cat\ni\\c.png;dog\n",
        "My photos\n\nKind\tPicture\ncat\ti/a b.png\ndog\ti/c.png\n",
        '"i/a b.png" cat\ni/c.png  dog\n',
    ],
)
def test_lists(text):
    folder("d/i/a b.png", "d/i/c.png")
    Path("d/list.csv").write_text(text)
    data = pn.load_dataset("d/list.csv")
    assert (names(data), data.x[:, 0, 0, 0].tolist()) == (["cat", "dog"], [0, 1])


def test_a_list_may_have_targets_and_groups():
    folder("a.png", "b.png", "c.png")
    Path("l.csv").write_text("file,driver,x,y\na.png,p,1.5,2\nb.png,q,3,4\nc.png,P,5,6\n")
    data = pn.load_dataset("l.csv", target="x,y", group="driver")
    assert (data.y.tolist(), data.task) == ([[1.5, 2], [3, 4], [5, 6]], "regress")
    assert data.groups[0] == data.groups[2] != data.groups[1]


@pytest.mark.parametrize("workers", [0, 1, 3])
def test_threads_keep_the_order_and_report_a_file_that_vanishes(workers):
    folder(*(f"p/a/{number:02}.png" for number in range(30)))
    x = pn.load_dataset("p", memory=0, workers=workers).x
    batches = np.array_split(np.random.default_rng(0).permutation(30), 17)
    assert [each[:, 0, 0, 0].tolist() for each in read_ahead(x, batches)] == [
        b.tolist() for b in batches
    ]
    Path("p/a/17.png").unlink()
    with pytest.raises(pn.DataError, match=r"17\.png"):
        list(read_ahead(x, batches))


def test_batches_are_read_before_they_are_asked_for():
    later = threading.Event()

    class Source:
        def __len__(self):
            return 50

        def __getitem__(self, row):
            if row == 2:
                later.set()
            return np.full(3, row)

    batches = read_ahead(pn.Dataset(Source()).x, [slice(n, n + 1) for n in range(50)])
    next(batches)
    assert later.wait(10)


def test_only_what_fits_the_budget_is_kept(monkeypatch):
    folder(*(f"p/a/{number:02}.png" for number in range(40)))
    decoded, decode = [], pictures.read
    monkeypatch.setattr(pictures, "read", lambda *given: decoded.append(given) or decode(*given))
    for memory, again in (100, 0), (1, 40 - 2**20 // (3 * 200 * 200)):
        tracemalloc.start()
        data = pn.load_dataset("p", image_size=200, memory=memory)
        taken = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        decoded.clear()
        assert data.x[:][:, 0, 5, 5].tolist() == list(range(40))
        assert len(decoded) == again
        assert taken < (memory + 0.2) * 2**20


def test_every_orientation_of_a_real_photo_comes_out_upright(shared):
    first, *others = pn.load_dataset(shared / "data/exif-orientation", labels=False).x.astype(int)
    assert first.shape[1] > first.shape[2]
    assert len(others) >= 8
    assert max(np.abs(each - first).mean() for each in others) < 2


def own_png(path):
    """Grey or RGB from 0 to 255, and the opacity, by the PNG standard alone. None if interlaced."""
    content, chunks, at = path.read_bytes(), {}, 8
    while at < len(content):
        size, kind = struct.unpack_from(">I4s", content, at)
        chunks[kind], at = chunks.get(kind, b"") + content[at + 8 : at + 8 + size], at + size + 12
    width, height, depth, colour, _, _, interlaced = struct.unpack(">2I5B", chunks[b"IHDR"])
    if interlaced:
        return None
    samples = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]
    lines = (
        np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8).reshape(height, -1).astype(int)
    )
    step, rows = max(1, samples * depth // 8), np.zeros((height + 1, lines.shape[1] + 7), int)
    for y, (method, *line) in enumerate(lines, 1):
        for x, value in enumerate(line, 8):
            a, b, c = rows[y, x - step], rows[y - 1, x], rows[y - 1, x - step]
            nearest = min((a, b, c), key=lambda each: abs(a + b - c - each))
            rows[y, x] = (value + (0, a, b, (a + b) // 2, nearest)[method]) % 256
    bits = np.unpackbits(rows[1:, 8:].astype(np.uint8), 1)[:, : width * samples * depth]
    values = bits.reshape(height, width, samples, depth) @ (1 << np.arange(depth)[::-1])
    opacity = values[..., -1:] / (2**depth - 1) if colour > 3 else np.ones((height, width, 1))
    if colour == 3:
        opacity = np.array([*chunks.get(b"tRNS", b""), *[255] * 256])[values] / 255
        return np.frombuffer(chunks[b"PLTE"], np.uint8).reshape(-1, 3)[values[..., 0]], opacity
    if b"tRNS" in chunks:
        opacity = (values != np.frombuffer(chunks[b"tRNS"], ">u2")).any(-1, keepdims=True)
    return values[..., : 3 if samples > 2 else 1] * 255 / (2**depth - 1), opacity


def test_pngsuite(shared):
    files, compared = sorted((shared / "data/pngsuite").glob("*.png")), 0
    assert len(pn.load_dataset(shared / "data/pngsuite", labels=False)) == len(files) == 161
    for path in files:
        # An interlaced file has a twin that is not.
        twin = path.with_name(f"{path.name[:3]}n{path.name[4:]}")
        if twin.exists() and (found := own_png(twin)):
            colours, opacity = found
            error = np.abs(read(path) - (colours * opacity + 255 * (1 - opacity)))
            assert error.max() < 2.1, path.name
            compared += 1
    assert compared > 150
