"""Fitting a skeleton, training, and the latent space."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from torch.distributions import Normal, kl_divergence

from vcap.engine.errors import VCapError
from vcap.engine.motion.bvh import read_bvh, write_bvh
from vcap.engine.motion.rotations import X, about
from vcap.engine.shape.driving import Playback, blend, drive
from vcap.engine.shape.learning import divergence
from vcap.engine.shape.mesh_files import read_meshes
from vcap.engine.shape.meshes import Look, Meshes
from vcap.engine.shape.model_file import load_model
from vcap.engine.shape.sequences import Sequences, mean_error, train_sequences
from vcap.engine.shape.skeleton import fit_skeleton
from vcap.engine.shape.training import train


def test_corrections_beat_skinning_on_frames_that_were_not_seen(model, filmed):
    meshes, motion = filmed[0][1::2], filmed[1][1::2]
    learnt, skinned = (mean_error(each, meshes, motion) for each in (model, replace(model, corrections=None)))
    assert learnt < 0.5 * skinned
    assert model.clip(motion).latents.codes.shape == (30, 128)


def test_the_direct_decoder_learns_the_vertices(filmed):
    direct = train(filmed[0][:46:2], filmed[1][:46:2], direct=True)
    assert mean_error(direct, filmed[0][1::2], filmed[1][1::2]) < 10
    assert mean_error(replace(direct, corrections=None), filmed[0][1::2], filmed[1][1::2]) > 30


def test_the_divergence_is_from_a_unit_normal():
    codes = Normal(torch.tensor([0.0, 1.5, -2]), torch.tensor([1.0, 0.3, 2]))
    assert divergence(codes.mean, codes.variance.log()) == pytest.approx(
        float(kl_divergence(codes, Normal(0, 1)).sum())
    )


def test_held_out_frames_change_nothing(filmed):
    meshes, trained = filmed[0][:8], np.arange(8) < 6
    spoilt = replace(meshes, vertices=np.where(trained[:, None, None], meshes.vertices, np.float32(0)))
    first, second = (train_sequences(Sequences(each, filmed[1][:8], trained))[0] for each in (meshes, spoilt))
    assert np.array_equal(first.vertices(first.clip(filmed[1])), second.vertices(second.clip(filmed[1])))


def test_far_poses_fade_to_plain_skinning(model, filmed):
    bent = filmed[1].posed(about(X, 25.0 * np.arange(len(filmed[1].names)))[None], np.zeros((1, 3)))
    assert np.abs(model.offsets(model.clip(bent))).max() < 1e-6
    assert np.abs(model.offsets(model.clip(filmed[1]))).max() > 0.015


def test_two_motions_blend_without_a_pop(model, walk):
    first, second = drive(model, walk[:40]), drive(model, walk[25:])

    def quickest(clip):
        return np.linalg.norm(np.diff(model.vertices(clip), axis=0), axis=2).max()

    both = blend(model, first, second, 0.5)
    assert len(both) == len(first) + len(second) - 15
    assert quickest(both) < 1.3 * quickest(first) < quickest(blend(model, first, second, 0)) / 1.5


def test_a_seed_decides_a_small_smooth_variation(model, walk):
    plain, one, again, two = (
        model.vertices(drive(model, walk, "", Playback(variation=amount, seed=seed)))
        for amount, seed in ((0, 0), (1, 1), (1, 1), (1, 2))
    )
    assert np.array_equal(one, again)
    assert 0.002 < np.abs(one - two).max() < 0.08
    assert np.abs(np.diff(one - plain, axis=0)).max() < 0.3 * np.abs(one - plain).max()


def test_a_saved_model_plays_a_saved_motion_of_its_own_as_it_is(model, model_file, filmed, tmp_path):
    write_bvh(tmp_path / "own.bvh", filmed[1])
    loaded = load_model(model_file)
    again = loaded.vertices(drive(loaded, read_bvh(tmp_path / "own.bvh")))
    assert np.abs(again - model.vertices(model.clip(filmed[1]))).max() < 1e-4


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("vcap_shape", lambda _: 2, "newer VCap"),
        ("bones", lambda bones: bones + 50, "bones are out of range"),
        ("rest", lambda rest: rest[1:], "wrong shape"),
        ("steps", lambda steps: steps * np.nan, "not finite"),
        ("names", lambda names: names.astype(object), "not a shape model"),
    ],
)
def test_a_damaged_model_is_refused(model_file, tmp_path, name, change, message):
    arrays = dict(np.load(model_file))
    np.savez(tmp_path / "bad.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(VCapError, match=message):
        load_model(tmp_path / "bad.npz")


def test_the_fitted_skeleton_is_the_true_one_in_any_axes_and_units(filmed):
    meshes, motion, matrix = filmed[0][:30], filmed[1][:30], 100 * about(X, 90)
    fitted = fit_skeleton(replace(meshes, vertices=(meshes.vertices @ matrix.T).astype(np.float32)))
    gaps = fitted.world_from_joints()[..., :3, 3] - motion.world_from_joints()[..., :3, 3] @ matrix.T
    assert fitted.names == motion.names
    assert np.linalg.norm(gaps, axis=2).mean() < 2.5
    assert np.ptp(fitted.translations[:, 1:], axis=0).max() == 0


def test_a_ball_gets_no_skeleton():
    ball = trimesh.creation.icosphere(3)
    with pytest.raises(VCapError, match="not recognisably one person"):
        fit_skeleton(Meshes(np.array([ball.vertices] * 3, np.float32), ball.faces.astype(np.int32), Look.plain(), 1))


def test_a_skeleton_in_other_units_is_refused(filmed):
    with pytest.raises(VCapError, match="not inside the meshes"):
        train(filmed[0], replace(filmed[1], translations=100 * filmed[1].translations))


def test_a_real_dance_goes_on_beyond_its_training_frames(shared):
    meshes = read_meshes(shared / "data/mesh4d/samba/samba.npz")
    motion = fit_skeleton(meshes)
    assert mean_error(train(meshes[:140], motion[:140]), meshes[140:], motion[140:]) < 5.5
