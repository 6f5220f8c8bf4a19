import json
import shutil


def test_fine_tuned_model_is_used_once_the_reader_says_so(reader, case, tmp_path, monkeypatch):
    reader.type("Learn.cases", tmp_path)
    reader.click("Learn.train")
    reader.wait()
    assert "No case there has been corrected" in reader.sees("Status.message")

    reader.press("Delete")
    other = shutil.copytree(case, tmp_path / "other")
    (other / "identity.json").unlink()
    provenance = json.loads((other / "provenance.json").read_bytes())
    (other / "provenance.json").write_text(json.dumps(provenance | {"fingerprint": "0" * 64}))
    run = reader.session.run
    monkeypatch.setattr(reader.session, "run", lambda job, options, then: run(job, options | {"steps": 1}, then))
    reader.click("Learn.train")
    reader.wait()
    assert "on 1 patient left out" in reader.sees("Status.message")
    assert not reader.find("Settings.model").currentPath

    assert "another model" not in reader.sees("Results.warnings")
    reader.click("Learn.use")
    assert "another model" in reader.sees("Results.warnings")
    (model,) = (tmp_path / "WBDWI" / "models").iterdir()
    assert reader.find("Settings.model").currentPath == str(model)
