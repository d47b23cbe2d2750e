"""`--out s3://…`. A bucket cannot append or lock, so the sweep runs in a local copy of it."""

import shutil
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from ids.errors import InputError
from ids.storage import Stored
from ids.urls import clean_url
from sweeps.files import remove, replacing, write_text
from sweeps.spec.spec import Spec
from sweeps.store.bucket import Bucket
from sweeps.store.command import RECORD_FILE, SPEC_FILE, Command
from sweeps.store.fingerprint import digest
from sweeps.store.folder import EARLIER, OWN_NAMES, RUNS, SweepFolder, file_name
from sweeps.store.lease import Lease
from sweeps.store.locations import lasting
from sweeps.store.uploads import Uploads, merged_journals


@dataclass(frozen=True)
class S3Folder(SweepFolder):
    bucket: Bucket = field(repr=False)

    @classmethod
    def at(cls, url: str, study: str, digests: dict[str, str], code: str) -> "S3Folder":
        if not url.startswith("s3://"):
            raise InputError(f"--out takes a folder or s3://BUCKET/FOLDER, not {clean_url(url)}")
        bucket = Bucket(url)
        place = unquote(bucket.place)
        copy = digest(place, study, sorted(digests.values()), code)[:8]
        path = lasting(RUNS).absolute() / f"s3-{copy}" / file_name(PurePosixPath(place).name)
        return cls(path, bucket)

    @property
    def place(self) -> str:
        return unquote(self.bucket.place)

    def refuse_other_results(self, study: str, digests: dict[str, str], code: str) -> None:
        with TemporaryDirectory() as scratch:
            for name in {name.partition("/")[0] for name in self.bucket.versions(OWN_NAMES)}:
                content = self.bucket.read(name)[0] if name in (RECORD_FILE, SPEC_FILE) else b""
                Path(scratch, name).write_bytes(content)
            try:
                SweepFolder(Path(scratch)).refuse_other_results(study, digests, code)
            except InputError as error:
                raise InputError(str(error).replace(scratch, self.place)) from None

    @contextmanager
    def claimed(self, spec: Spec, digests: dict[str, str], code: str) -> Iterator[None]:
        with self._locked(), (lease := Lease(self.bucket, self._holder())).held():
            self.refuse_other_results(spec.study, digests, code)
            self._refuse_inputs_inside(spec)
            uploads = Uploads(self.bucket, lease)
            self._pull(uploads)
            self._begin(spec, digests, code)
            with uploads.following(self.path):
                yield

    def _holder(self) -> dict[str, str]:
        """This copy. Containers may share a host name and a path, so it also has an id."""
        if not (file := self.path / ".copy-id").exists():
            write_text(file, uuid.uuid4().hex)
        own = file.read_text(encoding="utf-8")
        return {"host": socket.gethostname(), "copy": str(self.path.resolve()), "id": own}

    def _pull(self, uploads: Uploads) -> None:
        """Takes the bucket's files, once it has the results and winners that only the copy had."""
        remote = SweepFolder(self.path / ".pulled")
        remove(remote.path)
        uploads.download(remote.path, reusing=self.path)
        if Command.find(remote.path) is None:
            return
        journals = (folder.journal_file for folder in (remote, self))
        merged = merged_journals(*(file.read_bytes() for file in journals if file.exists()))
        with replacing(remote.journal_file) as scratch:
            scratch.write_bytes(merged)
        for model in remote.models():
            if _model_key(model) is None:  # its upload was cut off
                remove(model)
        self._add_unsent_winners(remote)
        uploads.push(remote.path)
        for name in OWN_NAMES:
            remove(self.path / name)
            if (remote.path / name).exists():
                (remote.path / name).rename(self.path / name)
        remove(remote.path)

    def _add_unsent_winners(self, remote: SweepFolder) -> None:
        sent = {_model_key(m) for folder in (remote, *remote.earlier()) for m in folder.models()}
        for folder in (*self.earlier(), self):
            unsent = set(map(_model_key, folder.models())) - sent - {None}
            if unsent and Command.find(folder.path):
                with TemporaryDirectory(dir=remote.path, prefix=".") as scratch:
                    others = shutil.ignore_patterns(".*", EARLIER)
                    copy = shutil.copytree(folder.path, Path(scratch, "copy"), ignore=others)
                    SweepFolder(copy).set_aside(remote.next_earlier())


def _model_key(folder: Path) -> str | None:
    """None, unless the model is whole."""
    try:
        return digest(Stored.read(folder).meta)
    except InputError:
        return None
