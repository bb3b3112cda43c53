from harvester.policy.browsing.shells import PROOF, SAMPLE, ShellLearner


def test_a_sample_that_leads_to_something_has_its_shape_rendered_again():
    learner = ShellLearner()
    for number in range(1 + PROOF):
        assert learner.is_worth_rendering(f"http://a.test/item/{number}")
        learner.learn(f"http://a.test/item/{number}", ["http://a.test/config"])
    assert learner.is_worth_rendering("http://a.test/story/1")
    assert learner.is_worth_rendering("http://b.test/item/1")
    chosen = [learner.is_worth_rendering(f"http://a.test/item/{100 + number}") for number in range(SAMPLE)]
    assert chosen.count(True) == 1
    learner.learn("http://a.test/item/109", ["http://a.test/109.png"])
    for number in range(200, 200 + 3 * SAMPLE):
        assert learner.is_worth_rendering(f"http://a.test/item/{number}")
        learner.learn(f"http://a.test/item/{number}", [])
