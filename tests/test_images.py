import numpy as np
import pytest
from PIL import Image

from sslcore.data.folders import read_folder
from sslcore.data.images import UnreadableImage, decode, fit

RAMP = np.linspace(0, 255, 48).astype(np.uint8)
PICTURE = np.stack([np.tile(RAMP, (32, 1)), np.tile(RAMP[:32, None], (1, 48)), np.full((32, 48), 90, np.uint8)], -1)


def gap(image, pixels):
    return np.abs(np.asarray(image).astype(int) - pixels).mean()


@pytest.mark.parametrize("name", ["a.JPG", "a.jpeg", "a.Png", "a.webp", "a.TIF", "a.bmp", "a.gif", "a.HEIC"])
def test_every_format_gives_the_same_picture(tmp_path, name):
    Image.fromarray(PICTURE).save(tmp_path / name)
    assert gap(read_folder(tmp_path, tmp_path / ".cache").picture(0), PICTURE) < 4


STORED = {
    1: PICTURE, 2: PICTURE[:, ::-1], 3: PICTURE[::-1, ::-1], 4: PICTURE[::-1],
    5: PICTURE.swapaxes(0, 1), 6: np.rot90(PICTURE), 7: PICTURE[::-1, ::-1].swapaxes(0, 1), 8: np.rot90(PICTURE, -1),
}  # fmt: skip


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_undone_once(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).save(tmp_path / f"a.{suffix}", exif=exif)
    assert gap(decode(tmp_path / f"a.{suffix}"), PICTURE) < 4


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0MM\0*\0\0\0\x08\0\x05"]
)
def test_broken_exif_leaves_the_pixels(tmp_path, exif):
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg", exif=exif)
    assert gap(decode(tmp_path / "a.jpg"), PICTURE) < 4


@pytest.mark.parametrize("full_scale, kind", [(65535, np.uint16), (4095, np.uint16), (1, np.float32)])
def test_deep_images_are_scaled_not_clipped(tmp_path, full_scale, kind):
    Image.fromarray((PICTURE[..., 0] / 255 * full_scale).astype(kind)).save(tmp_path / "a.tif")
    assert gap(decode(tmp_path / "a.tif"), PICTURE[..., :1]) < 0.6


def test_cmyk_and_transparency(tmp_path):
    Image.fromarray(PICTURE).convert("CMYK").save(tmp_path / "print.jpg")
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.new("P", (4, 4), 0).save(tmp_path / "palette.png", transparency=0)
    assert gap(decode(tmp_path / "print.jpg"), PICTURE) < 4
    assert gap(decode(tmp_path / "clear.png"), 255) == gap(decode(tmp_path / "palette.png"), 255) == 0


def test_a_cut_off_file_is_refused_with_a_reason(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg", quality=100)
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-200])
    with pytest.raises(UnreadableImage, match="truncated"):
        decode(tmp_path / "a.jpg")


def test_fit_takes_the_central_square():
    assert np.array_equal(fit(Image.fromarray(PICTURE), 32), PICTURE[:, 8:40])


@pytest.mark.realdata
def test_awkward_loads_whole_with_its_portraits_upright(real_data, home):
    data = read_folder(real_data / "awkward", home)
    assert (len(data), data.skipped) == (170, [])
    portraits = [data.picture(row, 64) for row, path in enumerate(data.paths) if "Portrait" in path]
    assert len(portraits) == 9
    assert all(each.height > each.width and gap(fit(each, 32), fit(portraits[1], 32)) < 4 for each in portraits)
