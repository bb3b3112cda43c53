"""Reads the manifests of streamed video and sound: HLS playlists, and DASH's MPD files."""
