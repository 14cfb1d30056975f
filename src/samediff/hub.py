"""Files from the Hugging Face hub, through its own client and cache."""

from pathlib import Path

from samediff.errors import FileError, UnsupportedError


class NotOnHubError(FileError):
    """The repository is there, and has no such file."""


def hub_file(repository: str, name: str) -> Path:
    """The path of a copy, which is downloaded once."""
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        raise UnsupportedError(
            "Downloading needs huggingface-hub: pip install 'samediff[hub]'."
        ) from None
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # The client lets those of its HTTP library through.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        was_asked = not isinstance(error, errors.LocalEntryNotFoundError)
        is_absent = was_asked and isinstance(error, errors.EntryNotFoundError)
        raise (NotOnHubError if is_absent else FileError)(
            f"Cannot get {name} of {repository!r} from the Hugging Face hub: {reason}. Check the "
            "name and the network, or copy the model's files into a folder and pass that."
        ) from error
