"""Streamed video: manifests written by hand, and real streams made by ffmpeg."""

import mimetypes
import subprocess

from tests.support.web import Reply

HLS, DASH = "application/vnd.apple.mpegurl", "application/dash+xml"
HEIGHTS = (90, 180, 270)
SECONDS = 4


def playlist(names, seconds=4, head="", end="#EXT-X-ENDLIST\n"):
    segments = "".join(f"#EXTINF:{seconds},\n{name}\n" for name in names)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n{head}{segments}{end}"


def master(*variants, head=""):
    """Each variant is its attributes and its URL."""
    return f"#EXTM3U\n{head}" + "".join(f"#EXT-X-STREAM-INF:{attributes}\n{url}\n" for attributes, url in variants)


def mpd(periods, attributes='mediaPresentationDuration="PT8S"'):
    return f'<?xml version="1.0"?><MPD xmlns="urn:mpeg:dash:schema:mpd:2011" {attributes}>{periods}</MPD>'


def encode(folder, *output):
    """Make a film in three sizes with one sound track, in segments of a second."""
    folder.mkdir()
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", f"testsrc=s=480x270:r=10:d={SECONDS}"]
    command += ["-f", "lavfi", "-i", f"sine=d={SECONDS}", *["-map", "0:v"] * len(HEIGHTS), "-map", "1:a"]
    for place, height in enumerate(HEIGHTS):
        command += [f"-s:v:{place}", f"{height * 16 // 9}x{height}", f"-b:v:{place}", f"{height}k"]
    command += ["-c:v", "libx264", "-preset", "ultrafast", "-pix_fmt", "yuv420p", "-g", "10", "-c:a", "aac", *output]
    subprocess.run(command, cwd=folder, check=True)


def encode_hls(folder, *options):
    tracks = " ".join(f"v:{place},agroup:sound,name:{height}" for place, height in enumerate(HEIGHTS))
    output = ["-f", "hls", "-hls_time", "1", "-hls_playlist_type", "vod", "-master_pl_name", "main.m3u8", *options]
    encode(folder, *output, "-var_stream_map", f"{tracks} a:0,agroup:sound,name:sound,default:yes", "%v.m3u8")


def encode_dash(folder, *options):
    sets = "id=0,streams=v id=1,streams=a"
    encode(folder, "-f", "dash", "-seg_duration", "1", "-adaptation_sets", sets, *options, "main.mpd")


def served(folder, prefix):
    """The files below a folder, as a site."""
    kinds = {".m3u8": HLS, ".mpd": DASH, ".ts": "video/mp2t", ".m4s": "video/mp4"}
    return {
        f"{prefix}/{path.relative_to(folder)}": Reply(
            path.read_bytes(), kind=kinds.get(path.suffix) or mimetypes.guess_type(path)[0] or "binary/octet-stream"
        )
        for path in folder.rglob("*.*")
    }
