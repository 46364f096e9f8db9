"""The notations of genotyping services for a call: AG, A/G, A:G, R, AB, H, 0/1, C:-."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import CountedAllele
from fieldcast.errors import InputError
from fieldcast.io.cells import MISSING_TOKENS
from fieldcast.io.genotypes.allele_calls import AMBIGUOUS_DASH, INSERTION, Call, CallEncoder, count_alleles, is_called
from fieldcast.io.genotypes.assembly import DecodedCalls
from fieldcast.io.genotypes.numeric_calls import LocationFormatter

EXAMPLES = "AG, A/G, A:G or R"

_NO_CALLS = MISSING_TOKENS - {"-", "--"} | {"nc", "nocall", "no call", "no_call", "uncallable", "uncalled", "unused"}
_NO_CALLS |= {"failed", "fail", "bad", "dupe", "ntc", "empty", "undetermined", "---", "u", "00", "otv", "over", "short"}
# The IUPAC heterozygotes, R/qtl's H, and TASSEL's 0 for an indel's heterozygote.
_HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "H": "AB"}
_HETEROZYGOTES["0"] = INSERTION + AMBIGUOUS_DASH
_FIXED_ALLELES = {"A/B alleles": ("A", "B"), "allele numbers": ("0", "1")}
_UNKNOWN_ALLELES = {"N", ".", "?"}
_ALLELE = re.compile(r"[ACGT]+|[BID+N.?-]|INS|DEL|[0-9]")
_ALLELE_SEPARATOR = re.compile(r" ?[/:|] ?|[ \t]")
# An Illumina matrix report can append the GenCall score: AB|0.85.
_SCORE_SUFFIX = re.compile(r"(?<=[A-Z-]{2})\|([0-9.,]+|NAN)$")
# KASP's C:- and Agriplex's C / - denote a deletion. In other notations a dash can be a missing allele.
_EXPLICIT_DELETION = re.compile(r":| / ")


@lru_cache(maxsize=4096)
def parse_letters(token: str) -> Call | None:
    """Return the alleles of `token`, an empty tuple if it is a missing call, or None if it is not a call."""
    token = _SCORE_SUFFIX.sub("", token.upper())
    if token.casefold() in _NO_CALLS:
        return ()
    if token in _HETEROZYGOTES:
        return tuple(_HETEROZYGOTES[token])
    alleles = _ALLELE_SEPARATOR.split(token)
    if len(alleles) == 1:
        if re.search(r"\d|..[.?]", token):  # A number, or a call with trailing punctuation.
            return None
        alleles = list(token.ljust(2, token[0]))
    if not all(map(_ALLELE.fullmatch, alleles)):
        return None
    dash = "-" if _EXPLICIT_DELETION.search(token) else AMBIGUOUS_DASH
    return tuple(allele.replace("-", dash) for allele in alleles) if _UNKNOWN_ALLELES.isdisjoint(alleles) else ()


def is_letter_call(token: str) -> bool:
    """Return whether `token` is a non-missing call that is written as alleles."""
    return is_called(parse_letters(token))


def decode_letters(
    codes: np.ndarray,
    encoder: CallEncoder,
    declared: Sequence[Call] | None,
    reading: ReaderOptions,
    format_location: LocationFormatter,
) -> DecodedCalls:
    """Convert encoded calls to dosages.

    Args:
        codes: markers × lines, from `encoder`.
        encoder: The encoder that produced `codes`.
        declared: The alleles that the file lists for each marker, the reference first.
        reading: Supplies `ploidy`.
        format_location: Maps a marker index and a line index to a location, for messages.
    """
    alphabet = _detect_alphabet(codes, encoder, format_location)
    if alphabet in _FIXED_ALLELES:
        declared = [_FIXED_ALLELES[alphabet]] * len(codes)
    calls = count_alleles(codes, encoder, declared, reading.ploidy).to_decoded_calls(alphabet)
    if alphabet == "allele numbers":  # As in VCF. The table's own columns may name the alleles.
        columns = {"excluded": calls.marker_columns["excluded"]}
        return replace(calls, counted_allele=CountedAllele.GENOME_ALT, marker_columns=columns, extra_alleles={})
    return calls


def _detect_alphabet(codes: np.ndarray, encoder: CallEncoder, format_location: LocationFormatter) -> str:
    """Return the file's allele notation. A call in a second notation is an error, not a third allele."""
    alphabets: dict[str, list[int]] = {}
    for call, code in encoder.codes.items():
        if is_called(call) and not {"A", "-"}.issuperset(call):
            alphabets.setdefault(_classify_call(call), []).append(code)
    if len(alphabets) < 2:
        return next(iter(alphabets), "nucleotides")
    masks = {alphabet: np.isin(codes, members) for alphabet, members in sorted(alphabets.items())}
    rarest, *_, commonest = sorted(masks, key=lambda alphabet: masks[alphabet].sum())
    marker, line = np.unravel_index(masks[rarest].argmax(), codes.shape)
    raise InputError(
        f"{format_location(int(marker), int(line))}: this call is written in {rarest}, but most are in {commonest}. "
        "Correct it, or name it in reading.missing_call if it denotes a missing call."
    )


def _classify_call(call: Call) -> str:
    if any(map(str.isdigit, call)):
        return "allele numbers"
    return "A/B alleles" if "B" in call else "nucleotides"
