"""Deep and multi-band images: one scale for a set, which its models keep."""

import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom.dataset import Dataset as Dicom
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

import sslcore
from sslcore.data.arrays import from_arrays
from sslcore.data.images import decode
from sslcore.data.pixels import common_scale
from sslcore.training.saved.export import describe

RAMP = np.add.outer(np.arange(32), np.arange(32)) / 62


def smooth(seed, low, high, bands=()):
    coarse = np.random.default_rng(seed).uniform(low, high, (8, 8, *bands))
    coarse[0, 0], coarse[0, 1] = low, high
    return coarse.repeat(4, 0).repeat(4, 1)


def shown(folder):
    data = sslcore.open_data(folder).data
    return [np.asarray(data.picture(row)).astype(int) for row in range(len(data))]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "set").mkdir()
    return tmp_path / "set"


def write_dicom(file, pixels, photometric="MONOCHROME2", bits=12, **fields):
    dicom = Dicom()
    dicom.file_meta = FileMetaDataset()
    dicom.file_meta.TransferSyntaxUID, dicom.SOPClassUID = ExplicitVRLittleEndian, CTImageStorage
    dicom.SOPInstanceUID = generate_uid()
    dicom.set_pixel_data(pixels, photometric, bits)
    dicom.update(fields)
    dicom.save_as(file, enforce_file_format=True)


WRITERS = {
    "grey.tif": lambda file, values: tifffile.imwrite(file, values, compression="lzw"),
    "big-endian.tif": lambda file, values: tifffile.imwrite(file, values, byteorder=">", bigtiff=True),
    "float.tif": lambda file, values: tifffile.imwrite(file, values.astype(np.float64)),
    "colour.tif": lambda file, values: tifffile.imwrite(file, np.dstack([values] * 3), photometric="rgb"),
    "planes.tif": lambda file, values: tifffile.imwrite(
        file, np.stack([values] * 6), photometric="minisblack", planarconfig="separate"
    ),
    "grey.png": lambda file, values: Image.fromarray(values).save(file),
    "colour.png": lambda file, values: file.write_bytes(imagecodecs.png_encode(np.dstack([values] * 3))),
    "opaque.png": lambda file, values: file.write_bytes(
        imagecodecs.png_encode(np.dstack([values, np.full_like(values, 65535)]))
    ),
    "scan.dcm": write_dicom,
    "IM0001": write_dicom,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_deep_format_keeps_brightness_in_proportion(folder, name):
    peaks = (250, 260, 4000)
    for peak in peaks:
        WRITERS[name](folder / f"{peak:04}{name}", np.rint(RAMP * peak).astype(np.uint16))
    for pixels, peak in zip(shown(folder), peaks, strict=True):
        assert np.abs(pixels - RAMP[..., None] * peak * 255 / 4095).max() < 1


@pytest.mark.parametrize("fault", ["none", "hot pixel", "saturated", "zero border", "tagged border", "wild image"])
def test_a_narrow_band_of_values_stays_visible(folder, fault):
    for number in range(6):
        values, tags = smooth(number, 30_000, 30_200).astype(np.uint16), []
        if number == 5 and fault == "wild image":
            values = smooth(number, 100, 60_000).astype(np.uint16)
        elif number > 0 and fault in ("hot pixel", "saturated"):
            values[9, 9 : 10 if fault == "hot pixel" else 20] = 50_000 if fault == "hot pixel" else 65535
        elif number > 0 and "border" in fault:
            values[20:] = 0 if fault == "zero border" else 9999
            tags = [(42113, "s", 0, "9999")]
        tifffile.imwrite(folder / f"{number}.tif", values, extratags=tags)
    first = shown(folder)[0]
    assert first.min() < 30 and first.max() > 220
    assert any("5.tif" in notice for notice in sslcore.inspect(folder)["notices"]) == (fault == "wild image")


@pytest.mark.parametrize("fill", [-9999, np.nan, -np.inf, np.finfo(np.float32).min, -999, 1.02])
def test_fill_values_do_not_set_the_scale_of_floats(folder, fill):
    values = smooth(0, 0, 0.99).astype(np.float32)
    values[16:] = fill
    tifffile.imwrite(folder / "a.tif", values)
    assert np.abs(shown(folder)[0][:16, :, 0] - values[:16] * 255).max() < 1


def test_small_bright_spots_are_not_taken_for_hot_pixels(folder):
    values = np.random.default_rng(0).normal(100, 3, (256, 256)).astype(np.uint16)
    values[50:53, 50:53] = 900
    tifffile.imwrite(folder / "a.tif", values)
    (pixels,) = shown(folder)
    assert pixels[51, 51, 0] > 230 and np.median(pixels) < 15


def test_a_rare_bright_class_sets_the_scale(folder):
    for number in range(40):
        values = smooth(number, 95, 105)
        values[:16] += RAMP[:16] * 3000 * (number < 3)
        tifffile.imwrite(folder / f"{number:02}.tif", values.astype(np.uint16))
    assert len(np.unique(shown(folder)[0])) > 40


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_a_fourth_band_is_opacity_only_if_it_looks_like_it(folder, kind):
    top, colours = np.iinfo(kind).max, np.dstack([RAMP] * 3)
    for name, last in (("a", RAMP / 2), ("b", RAMP > 0.2)):
        values = np.rint(np.dstack([colours, last]) * top).astype(kind)
        tifffile.imwrite(folder / f"{name}.tif", values, photometric="rgb", extrasamples=["unassalpha"])
    band, cut_out = shown(folder)
    assert np.abs(band - colours * 255).max() < 1
    assert np.abs(cut_out - np.where(colours > 0.2, colours * 255, 255)).max() < 1


def test_blank_images_are_pointed_out(folder):
    Image.fromarray((RAMP > 0.5).astype(np.uint8)).save(folder / "a.png")
    Image.fromarray((RAMP * 255).astype(np.uint8)).save(folder / "b.png")
    assert sslcore.inspect(folder)["notices"] == ["These images are all white, or all but black: a.png."]


@pytest.mark.parametrize("seed", range(25))
def test_a_scale_holds_all_usual_images_and_wastes_at_most_half_of_itself(seed):
    random = np.random.default_rng(seed)
    unit, offset = 10.0 ** random.integers(-6, 7), random.choice([0, -3, 50])
    ranges = (np.column_stack([random.uniform(0, 0.3, 40), random.uniform(0.7, 1, 40)]) + offset) * unit
    low, high = common_scale(ranges)
    slack = 0.05 * (high - low)
    assert low - slack <= ranges.min() and ranges.max() <= high + slack and np.ptp(ranges) >= (high - low) / 2


def test_pages_and_bands_all_count_and_are_accounted_for(folder):
    layers = [np.full((16, 16), value, np.uint8) for value in (10, 20, 60, 80, 200)]
    first, *rest = map(Image.fromarray, layers[:3])
    first.save(folder / "a.tif", save_all=True, append_images=rest)
    tifffile.imwrite(folder / "b.tif", np.dstack(layers), photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(folder / "c.tif", np.dstack(layers[:4]), photometric="rgb", extrasamples=["unspecified"])
    tifffile.imwrite(folder / "d.tif", np.reshape(layers[:4], (2, 2, 16, 16)), imagej=True, metadata={"axes": "ZCYX"})
    Image.new("RGB", (16, 16), (1, 2, 3)).save(
        folder / "e.tif", save_all=True, append_images=[Image.new("RGB", (16, 16))]
    )
    expected = [[10, 20, 60], [15, 70, 200], [10, 20, 60], [60, 80, 0], [1, 2, 3]]
    assert [pixels[0, 0].tolist() for pixels in shown(folder)] == expected
    notices = " ".join(sslcore.inspect(folder)["notices"])
    assert all(words in notices for words in ("3 pages", "5 bands", "of 4 bands", "brightest", "first page"))


def test_a_deep_tiff_is_turned_upright(folder):
    tifffile.imwrite(folder / "a.tif", np.rot90(RAMP[:16]).astype(np.float32), extratags=[(274, "H", 1, 6)])
    assert np.abs(np.asarray(decode(folder / "a.tif"))[..., 0] - RAMP[:16] * 255).max() < 1


def test_dicom_is_read_in_its_own_units(folder):
    stored = np.rint(RAMP * 2000).astype(np.uint16)
    write_dicom(folder / "a.dcm", stored, RescaleSlope=1, RescaleIntercept=-1000)
    write_dicom(folder / "b.dcm", stored + 1000, RescaleSlope=1, RescaleIntercept=-2000)
    write_dicom(folder / "c.dcm", 4095 - stored, "MONOCHROME1", RescaleSlope=1, RescaleIntercept=-1000)
    write_dicom(
        folder / "1.2.840.7", np.stack([stored * 0, stored, stored * 0]), RescaleSlope=1, RescaleIntercept=-1000
    )
    assert all(np.abs(pixels[..., 0] - RAMP * 255).max() < 1 for pixels in shown(folder))


def test_radiographs_of_different_depths_look_alike(folder):
    for bits in (10, 12, 15):
        values = np.rint(RAMP * (2**bits - 1)).astype(np.uint16)
        write_dicom(folder / f"{bits}.dcm", values, bits=bits, Modality="CR")
    assert all(np.abs(pixels[..., 0] - RAMP * 255).max() < 1 for pixels in shown(folder))


def test_dicom_without_its_extra_names_the_extra(folder, monkeypatch):
    write_dicom(folder / "IM0001", np.zeros((8, 8), np.uint16))
    with monkeypatch.context() as patch:
        patch.setattr("sslcore.data.rasters.find_spec", lambda name: None)
        with pytest.raises(sslcore.UserError, match=r"IM0001.*sslcore\[dicom\]"):
            sslcore.open_data(folder)
    assert len(sslcore.open_data(folder).data) == 1


@pytest.mark.parametrize("low, high", [(0, 1.003), (-1, 1), (-2.1, 2.6), (30_000, 30_100), (0, 0.002)])
def test_arrays_of_floats_span_the_scale(low, high):
    data = from_arrays({"x": np.stack([smooth(seed, low, high, (3,)) for seed in range(6)])})
    assert data.array.min() < 10 and data.array.max() > 230


@pytest.mark.parametrize("shape", [(32, 32, 6), (6, 32, 32)])
def test_arrays_may_have_many_bands(shape):
    bands = np.arange(6, dtype=np.uint8) * 10
    images = np.broadcast_to(bands if shape[-1] == 6 else bands[:, None, None], (2, *shape))
    assert from_arrays({"x": images}).array[0, 5, 5].tolist() == [5, 25, 45]


@pytest.fixture
def two_brightnesses(folder):
    """Classes that differ in nothing but their level."""
    for name, low in (("dim", 20_000), ("bright", 20_600)):
        (folder / name).mkdir()
        for number in range(12):
            tifffile.imwrite(folder / name / f"{number}.tif", smooth(low + number, low, low + 300).astype(np.uint16))
    return folder


@pytest.mark.parametrize("frozen", [False, True])
def test_a_model_sees_new_images_on_its_own_scale(two_brightnesses, tiny_backbone, frozen):
    settings = {"mode": "frozen", **tiny_backbone} if frozen else {"steps": 30}
    run = sslcore.train(two_brightnesses, method="supervised", **settings)
    assert json.loads(json.dumps(describe(run)))["pixel_scale"] == {"low": 20_000, "high": 20_900}
    together = {each.path: each for each in sslcore.predict(run.id, two_brightnesses)}
    for name in ("dim", "bright"):
        sslcore.embed(two_brightnesses / name, **tiny_backbone)  # on that folder's own scale
        for path, label, confidence in sslcore.predict(run.id, two_brightnesses / name):
            assert (label, confidence) == (name, pytest.approx(together[f"{name}/{path}"].confidence, abs=1e-3))


@pytest.mark.parametrize("format, images", [("label-studio", "images"), ("cvat", "images"), ("fiftyone", "data")])
def test_annotation_tools_get_deep_images_as_the_pages_show_them(two_brightnesses, tmp_path, format, images):
    project = sslcore.open_data(two_brightnesses)
    sslcore.export_labels(project, tmp_path / "out", format)
    with Image.open(tmp_path / "out" / images / "dim/0.tif.png") as image:
        assert np.array_equal(image, project.data.picture(project.rows["dim/0.tif"]))
    assert len(project.preview_import(tmp_path / "out").kept) == 24
