from django.urls import path

from console.releases.api import cases, evaluations, rollouts, versions

urlpatterns = [
    path("tasks/<uuid:id>/case/", cases.FromTask.as_view()),
    path("versions/", versions.Versions.as_view()),
    path("versions/<int:id>/", versions.OneVersion.as_view()),
    path("versions/<int:id>/evaluate/", evaluations.Evaluate.as_view()),
    path("versions/<int:id>/shadow/", rollouts.Shadow.as_view()),
    path("versions/<int:id>/canary/", rollouts.Canary.as_view()),
    path("versions/<int:id>/promote/", versions.Promote.as_view()),
    path("versions/<int:id>/roll-back/", versions.RollBack.as_view()),
    path("rollouts/", rollouts.Rollouts.as_view()),
    path("rollouts/<int:id>/", rollouts.OneRollout.as_view()),
    path("rollouts/<int:id>/mirrors/", rollouts.Mirrors.as_view()),
    path("rollouts/<int:id>/stop/", rollouts.Stop.as_view()),
    path("sets/", cases.Sets.as_view()),
    path("sets/<int:id>/", cases.OneSet.as_view()),
    path("sets/<int:id>/cases/", cases.Cases.as_view()),
    path("sets/<int:id>/import/", cases.Import.as_view()),
    path("cases/<int:id>/", cases.OneCase.as_view()),
    path("evaluations/", evaluations.Evaluations.as_view()),
    path("evaluations/<int:id>/", evaluations.OneEvaluation.as_view()),
    path("evaluations/<int:id>/cancel/", evaluations.Cancel.as_view()),
]
