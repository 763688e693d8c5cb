# Your projects. Compose replaces this stage with GRAPHS_DIR, as does `docker build --build-context graphs=DIR`.
FROM scratch AS graphs


FROM python:3.11-slim AS console

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

RUN apt-get update && apt-get install --yes --no-install-recommends sudo && rm -rf /var/lib/apt/lists/*
COPY docker/sudoers /etc/sudoers
RUN useradd --create-home --uid 10001 agentops && useradd --create-home --uid 10002 runner \
    && chmod 700 /home/agentops /home/runner && chmod 440 /etc/sudoers && visudo --check

# For your Django apps, and for a project that lists no packages of its own: "langchain-anthropic pandas".
ARG GRAPH_PACKAGES=""
COPY requirements.txt /src/
RUN pip install --requirement /src/requirements.txt $GRAPH_PACKAGES

COPY pyproject.toml README.md /src/
COPY agentops /src/agentops
COPY console /src/console
RUN pip install --no-deps /src


# A stage of its own, so that nothing but its two folders can come from a package's build script.
FROM console AS projects

RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*
COPY docker/copy_projects.py /src/
# A runner cannot write bytecode there, so it would compile every module at every start.
ENV UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_PYTHON_INSTALL_DIR=/opt/python
# Such as "/graphs/support:/graphs/research".
ARG AGENTOPS_GRAPHS=""
# A build may take its version from .git, but the image gets none: it can hold credentials.
RUN --mount=type=bind,from=graphs,target=/mnt/graphs --mount=type=cache,target=/root/.cache/uv \
    mkdir /graphs /opt/python \
    && if [ -n "$AGENTOPS_GRAPHS" ]; then \
        python /src/copy_projects.py /mnt/graphs /graphs /home/agentops/graphs \
        && agentops install --if-needed; \
    fi \
    && find /graphs -name .git -prune -exec rm -rf {} + \
    && chmod -R a+rX,go-w /graphs /opt/python


FROM console

COPY --from=projects /opt/python /opt/python
COPY --from=projects /graphs /graphs
ARG AGENTOPS_GRAPHS=""
# With no new privileges, no set-user-id program, sudo included, works for a runner.
ENV AGENTOPS_GRAPHS=$AGENTOPS_GRAPHS AGENTOPS_RUNNER_PREFIX="sudo -n -u runner -- setpriv --no-new-privs --"

USER 10001
WORKDIR /home/agentops
EXPOSE 8000
CMD ["agentops", "serve", "--host", "0.0.0.0", "--port", "8000"]
