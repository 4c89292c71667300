from dedupe_spark.tuning.sweep import Estimate, choose_threshold


def chosen(f1_by_threshold):
    estimates = [Estimate(threshold, 100, f1, f1, 0, 0) for threshold, f1 in f1_by_threshold.items()]
    return choose_threshold(estimates, None).threshold


def test_the_threshold_stays_at_even_odds_where_the_labels_show_no_gain():
    assert chosen({0.3: 0.984, 0.4: 0.9851, 0.45: 0.9852, 0.5: 0.985, 0.6: 0.984}) == 0.5


def test_a_gain_moves_it_to_the_low_end_of_the_best():
    assert chosen({0.2: 0.7, 0.3: 0.8, 0.35: 0.8002, 0.5: 0.79}) == 0.3
    assert chosen({0.5: 0.79, 0.7: 0.8, 0.9: 0.7}) == 0.7
