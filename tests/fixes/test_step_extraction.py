"""The rewrite that turns a training step written in its loop into a function."""

import pytest

from tests.fixes.scenes import Scene, text
from tfmagic import fixes


def extracted(*cells):
    scene = Scene(*cells)
    evidence = scene.evidence(inline_step=scene.site("GradientTape"))
    groups = fixes.proposals(scene.finding("running-eagerly", "GradientTape"), evidence)
    return [candidate for group in groups for candidate in group]


def test_it_takes_what_the_loop_changes_and_returns_what_the_rest_reads():
    (candidate,) = extracted("""
        total = 0.0
        for epoch in range(3):
            for x, y in data:
                x = x / 255
                # Learn.
                with tf.GradientTape() as tape:
                    guess = model(x)  # forward
                    loss = error(y, guess)
                total += loss
                for weight, slope in zip(weights, tape.gradient(loss, weights)):
                    weight.assign_sub(rate * slope)
                print(float(loss))
    """)

    assert candidate.cell == text("""
        total = 0.0

        @tf.function
        def train_step(x, y, total):
            # Learn.
            with tf.GradientTape() as tape:
                guess = model(x)  # forward
                loss = error(y, guess)
            total += loss
            for weight, slope in zip(weights, tape.gradient(loss, weights)):
                weight.assign_sub(rate * slope)
            return guess, loss, total

        for epoch in range(3):
            for x, y in data:
                x = x / 255
                guess, loss, total = train_step(x, y, total)
                print(float(loss))
    """)
    assert candidate.hidden_names == {"weight", "slope"}
    assert candidate.spent_names == {"tape"}


def test_inside_a_function_it_hides_no_global_name():
    (candidate,) = extracted("""
        def train(model):
            for x in data:
                with tf.GradientTape() as tape:
                    loss = model(x)
                optimizer.apply(tape.gradient(loss, model.weights))
            return loss
        train(net)
    """)

    assert "    @tf.function\n    def train_step(x):\n" in candidate.cell
    assert "        loss = train_step(x)\n" in candidate.cell
    assert not candidate.hidden_names


def test_a_step_that_leaves_its_loop_is_not_moved():
    assert not extracted("""
        for x in data:
            with tf.GradientTape() as tape:
                loss = model(x)
            if loss < 0.1:
                break
            optimizer.apply(tape.gradient(loss, model.weights))
    """)


def test_each_model_of_an_outer_loop_gets_a_function_of_its_own():
    (candidate,) = extracted("""
        for fold in folds:
            model = build()
            for epoch in range(3):
                for x in fold:
                    with tf.GradientTape() as tape:
                        loss = model(x)
                    model.optimizer.apply(tape.gradient(loss, model.weights))
    """)

    assert "    model = build()\n\n    @tf.function\n    def train_step(x):\n" in candidate.cell


@pytest.mark.parametrize("line", ["del tape", "settings['rate'] /= 10"])
def test_a_step_is_not_moved_from_a_loop_that_needs_its_tape_or_changes_what_it_reads(line):
    assert not extracted(f"""
        for x in data:
            with tf.GradientTape(persistent=True) as tape:
                loss = model(x)
            weight.assign_sub(settings["rate"] * tape.gradient(loss, weight))
            {line}
    """)


def test_the_metrics_after_the_update_are_tried_inside_the_graph_first():
    longer, shorter = extracted("""
        for x in data:
            with tf.GradientTape() as tape:
                loss = model(x)
            optimizer.apply(tape.gradient(loss, model.weights))
            mean_loss.update_state(loss)
            steps += 1
    """)

    assert longer.cell.endswith("    loss = train_step(x)\n    steps += 1\n")
    assert shorter.cell.endswith(
        "    loss = train_step(x)\n    mean_loss.update_state(loss)\n    steps += 1\n"
    )
