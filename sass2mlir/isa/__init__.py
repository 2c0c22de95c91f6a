"""One sm_90 instruction: its tables, decoding, encoding, text, effects and timing.

`codec` goes between words and operations, `text` between operations and lossless text, and `render` from
words to nvdisasm's text.
"""
