"""The sites and file types that are left out unless the settings allow them."""

from webtext.schemas.reasons.links import LinkReason

_REDDIT = """
    reddit.com redd.it redditmedia.com redditstatic.com reddituploads.com reddit.app.link
"""
_MEDIA = """
    500px.com bandcamp.com clyp.it dailymotion.com deviantart.com deviantart.net fbcdn.net flic.kr
    flickr.com gfycat.com giphy.com gph.is gyazo.com ibb.co imageshack.com imageshack.us imgflip.com
    imgur.com imgur.io instagr.am instagram.com liveleak.com livememe.com media.discordapp.net
    cdn.discordapp.com media.tumblr.com memegenerator.net minus.com mixcloud.com open.spotify.com
    photobucket.com pinimg.com pinterest.com postimg.cc postimg.org prnt.sc prntscr.com puu.sh qkme.me
    quickmeme.com redgifs.com soundcloud.com staticflickr.com streamable.com tenor.com tiktok.com
    tinypic.com twimg.com twitch.tv twitpic.com vid.me vimeo.com vine.co youtu.be youtube.com
    youtube-nocookie.com ytimg.com
"""
# Not those of source code or data, which sites like GitHub show inside a page.
_EXTENSIONS = """
    avif bmp gif gifv heic ico jpeg jpg png psd svg tif tiff webp
    3gp aac avi flac flv m3u8 m4a m4v mkv mov mp3 mp4 mpeg mpg ogg ogv opus swf wav webm wma wmv
    djvu doc docx epub mobi odp ods odt pdf pps ppt pptx ps rtf xls xlsx
    7z apk bz2 deb dmg exe gz iso jar msi rar rpm tar tgz torrent xz zip zst
"""

BLOCKED_DOMAINS = {
    **dict.fromkeys(_REDDIT.split(), LinkReason.REDDIT),
    **dict.fromkeys(_MEDIA.split(), LinkReason.MEDIA_HOST),
    "wikipedia.org": LinkReason.WIKIPEDIA,
    "wikipedia.com": LinkReason.WIKIPEDIA,
}
BLOCKED_EXTENSIONS = frozenset(_EXTENSIONS.split())
